class Error(Exception):
    """The base class of delvegen errors. Failing to open or write a file raises `OSError` instead."""


class RecipeError(Error, ValueError):
    """The recipe is invalid."""


class RequestError(Error, ValueError):
    """An argument is invalid or exceeds a limit."""


class NoMapError(Error):
    """No map for this seed satisfies the recipe's constraints. A different seed may succeed."""


class FileError(Error):
    """A file is corrupt or incomplete, has the wrong format, or belongs to a different world."""


class RecipeWarning(UserWarning):
    """A setting in a valid recipe has no effect."""
