"""Errors that a user can mend. Commands print them as one line, without a traceback."""

from os import PathLike


class SeldError(Exception):
    """Something is wrong with the inputs or settings."""


class InputError(SeldError):
    """Something is wrong with one file."""

    def __init__(self, path: str | PathLike[str], problem: str, line: int | None = None) -> None:
        super().__init__(path, problem, line)
        self.path, self.problem, self.line = path, problem, line

    def __str__(self) -> str:
        where = f"{self.path}" if self.line is None else f"{self.path}:{self.line}"
        return f"{where}: {self.problem}"


def describe(error: BaseException) -> str:
    """The line to show for a SeldError or an OSError."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
