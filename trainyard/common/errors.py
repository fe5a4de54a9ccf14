"""The one kind of error that users are meant to read."""


class TrainyardError(Exception):
    """Names a cause and, where there is one, the fix. Its message is shown without a traceback."""
