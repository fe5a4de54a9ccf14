"""Code that runs in users' pods. It needs only the standard library and a POSIX shell."""
