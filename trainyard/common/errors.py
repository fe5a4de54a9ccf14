"""The one kind of error that users are meant to read."""


class TrainyardError(Exception):
    """Names a cause and, where there is one, the fix. Shown as it is, without a traceback."""
