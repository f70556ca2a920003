"""The error that users can fix."""


class UsageError(Exception):
    """A bad command line, manifest or set-up. It is shown without a traceback, with status 2."""


class BinaryError(UsageError):
    """A compiled artifact that is truncated, garbled or of another format."""
