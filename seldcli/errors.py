"""Errors that a user can mend. Commands print them as one line, without a traceback."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike


class SeldError(Exception):
    """Something is wrong with the inputs or settings. `problem` is the cause, and `advice` the way on."""

    def __init__(self, problem: str, advice: str | None = None) -> None:
        super().__init__(problem, advice)
        self.problem, self.advice = problem, advice

    def __str__(self) -> str:
        return f"{self.problem}; {self.advice}" if self.advice else self.problem


class InputError(SeldError):
    """Something is wrong with one file."""

    def __init__(
        self, path: str | PathLike[str], problem: str, line: int | None = None, advice: str | None = None
    ) -> None:
        super().__init__(problem, advice)
        self.path, self.line = path, line
        self.args = (path, problem, line, advice)  # from which a worker's error is unpickled

    def __str__(self) -> str:
        where = f"{self.path}" if self.line is None else f"{self.path}:{self.line}"
        return f"{where}: {super().__str__()}"


class SeveralErrors(SeldError):
    """The errors of several files, so that the user can mend them all at once."""

    def __init__(self, errors: Sequence[SeldError]) -> None:
        by_text = {str(each): each for each in errors}  # a plug-in's mistake comes once for every file
        super().__init__("\n".join(by_text))
        self.errors = list(by_text.values())
        self.args = (self.errors,)


@contextmanager
def naming(path: str | PathLike[str], line: int | None = None) -> Iterator[None]:
    """Say which file the block's errors are about, unless they name one already."""
    try:
        yield
    except (InputError, SeveralErrors):
        raise
    except SeldError as error:
        raise InputError(path, error.problem, line, error.advice) from None


def describe(error: BaseException) -> str:
    """The text to show for a SeldError or an OSError."""
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def lines(error: BaseException) -> list[str]:
    """As `describe`, with a line for each of several errors."""
    errors = error.errors if isinstance(error, SeveralErrors) else [error]
    return [describe(each) for each in errors]
