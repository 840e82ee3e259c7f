"""What a plug-in can define, and how an error points into its source."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from seldcli.errors import InputError, SeldError
from seldcli.spec.audio import CUE_NAMES, PRESET_NAMES
from seldcli.spec.training import HEADS, NETWORKS

Value = TypeVar("Value")


class Kind(NamedTuple):
    word: str  # in messages
    table: str  # the dict in which a plug-in lists them by name
    built_in: Collection[str]


NETWORK = Kind("network", "DESIGNS", NETWORKS)
HEAD = Kind("head", "HEADS", HEADS)
PRESET = Kind("preset", "PRESETS", PRESET_NAMES)
CUE = Kind("cue", "CUES", CUE_NAMES)
KINDS = NETWORK, HEAD, PRESET, CUE


@dataclass(frozen=True, eq=False)
class Plugin:
    path: Path  # of the module that has the tables
    root: Path  # the file or package folder that holds its code
    digest: str  # of that code
    tables: dict[str, dict[str, Any]]
    is_installed: bool = False

    def table(self, kind: Kind) -> dict[str, Any]:
        return self.tables.get(kind.table, {})


@dataclass(frozen=True)
class Definition:
    """One entry of a plug-in's table."""

    plugin: Plugin
    kind: Kind
    name: str

    @property
    def value(self) -> Any:
        return self.plugin.table(self.kind)[self.name]

    def instance_of(self, expected: type[Value]) -> Value:
        if not isinstance(self.value, expected):
            raise self.error(f"must be a {expected.__module__}.{expected.__name__}")
        return self.value

    def error(self, problem: str, advice: str | None = None) -> InputError:
        """An error at the line of this entry."""
        return InputError(
            self.plugin.path, f"the {self.kind.word} {self.name} {problem}", self._line(), advice
        )

    @contextmanager
    def running(self, task: str) -> Iterator[None]:
        """Any exception is the plug-in's fault: at the line that it came through, or else at this entry."""
        try:
            yield
        except SeldError:
            raise
        except Exception as error:
            elsewhere = self.error(f"fails to {task}: {in_words(error)}")
            raise fault_in([self.plugin.root], error) or elsewhere from error

    def _line(self) -> int | None:
        """That of the name within the table's statement, else that of the statement."""
        import ast

        try:
            statements = ast.parse(self.plugin.path.read_bytes()).body
        except (OSError, SyntaxError, ValueError):  # it has been moved or edited since it was loaded
            return None
        line = None
        for statement in statements:
            nodes = list(ast.walk(statement))
            if any(isinstance(node, ast.Name) and node.id == self.kind.table for node in nodes):
                line = line or statement.lineno
                for node in nodes:
                    if isinstance(node, ast.Constant) and node.value == self.name:
                        return node.lineno
        return line


def in_words(error: BaseException) -> str:
    """An exception in one line."""
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    first_line = text.strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}" if first_line else type(error).__name__


def fault_in(roots: Sequence[Path], error: BaseException) -> InputError | None:
    """The exception as an error at its last line within these files or folders, if it has one there."""
    from traceback import walk_tb

    places = [(Path(frame.f_code.co_filename), line) for frame, line in walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.append((Path(error.filename), error.lineno))
    for path, line in reversed(places):
        if any(map(path.is_relative_to, roots)):
            return InputError(path, in_words(error), line)
    return None
