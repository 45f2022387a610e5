class InputError(ValueError):
    """A file or argument cannot be used. The message names the cause and the fix."""


class FitWarning(UserWarning):
    """The fit finished, but its labels need care."""


class ReadWarning(UserWarning):
    """A file was read, on an assumption that the message names."""
