"""The two failures that reach a user as a few lines and an exit code, with no traceback."""


class UserError(ValueError):
    """Bad input. The message names the cause and the fix."""


class CannotRun(RuntimeError):
    """The input is fine but the job cannot be done: no GPU, a library that will not load, a full disk."""
