"""Errors and warnings. mentat_hf shares them, since both packages read their tables with one reader."""


class MentatError(Exception):
    """Something that the user can put right. The message names the cause and the fix."""


class InputError(MentatError, ValueError):
    """An argument or a user's file cannot be used."""


class MentatWarning(UserWarning):
    """A result stands, but must be read with care."""


class FitWarning(MentatWarning):
    """The fit finished, but its labels need care."""


class ReadWarning(MentatWarning):
    """A file was read, on an assumption that the message names."""
