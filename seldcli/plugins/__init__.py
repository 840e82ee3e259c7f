"""Users' own networks, heads and features: Python files that they name, and packages that they installed.

Only the user chooses code. A name from a model or features file is a key into the plug-ins' tables, and is
never a path or a module. Installed plug-ins are all loaded at once, and only when a name is found nowhere
else, so they cost a built-in model nothing.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from seldcli.errors import InputError, SeldError
from seldcli.plugins.definitions import CUE, HEAD, KINDS, NETWORK, PRESET, Definition, Kind, Plugin, fault_in

__all__ = ["CUE", "HEAD", "NETWORK", "PRESET", "Definition", "Kind"]

_loaded: dict[str, Plugin] = {}  # by a file's resolved path, or an entry point's module


def load_plugin(path: str | PathLike[str]) -> None:
    """Run a plug-in's file, and offer what it defines to this process. Loading it again takes up an edit."""
    from seldcli.plugins.loading import from_file

    _add(str(Path(path).resolve()), from_file(Path(path)))


def forget() -> None:
    """Go back to the built-in names."""
    _loaded.clear()


def among_loaded(kind: Kind, name: str) -> Definition | None:
    """The definition of a name, if a plug-in that is already loaded has it."""
    having = (plugin for plugin in _loaded.values() if name in plugin.table(kind))
    return next((Definition(plugin, kind, name) for plugin in having), None)


def find(kind: Kind, name: str) -> Definition:
    """A plug-in's definition of a name that is not built in."""
    if not among_loaded(kind, name):
        _load_installed()
    if definition := among_loaded(kind, name):
        return definition
    advice = "give its plug-in with --plugin or install that, or upgrade seld if a newer one has it"
    raise SeldError(f"the {kind.word} {name!r} is neither built in nor in a plug-in", advice)


def require(kind: Kind, name: str) -> None:
    """Refuse a name that is neither built in nor in a plug-in."""
    if name not in kind.built_in:
        find(kind, name)


def choose(kind: Kind, name: str) -> None:
    """As `require`, for a name that the user typed, and so may have misspelt."""
    if name not in kind.built_in and not among_loaded(kind, name):
        _load_installed()
    names = [*kind.built_in, *(each for plugin in _loaded.values() for each in plugin.table(kind))]
    if name not in names:
        advice = f"choose from {', '.join(names)}, or give its plug-in with --plugin"
        raise SeldError(f"{name!r} is no known {kind.word}", advice)


def files() -> list[Path]:
    """The files that `load_plugin` was given, for a worker process that does not inherit them."""
    return [Path(key) for key, plugin in _loaded.items() if not plugin.is_installed]


def digests() -> list[str]:
    """What stands for the code of the plug-ins that are loaded."""
    return sorted({plugin.digest for plugin in _loaded.values()})


def are_unchanged(earlier_digests: Iterable[str]) -> bool:
    """Whether each of these plug-ins is loaded or installed, with the same code. Nothing is imported."""
    missing = set(earlier_digests).difference(digests())
    if not missing:
        return True
    from seldcli.plugins.loading import installed_digest, installed_modules

    return missing.issubset(map(installed_digest, installed_modules()))


@contextmanager
def blaming() -> Iterator[None]:
    """Turn an exception that came through a plug-in's code into an error with its file and line."""
    try:
        yield
    except (SeldError, OSError):
        raise
    except Exception as error:
        if fault := fault_in([plugin.root for plugin in _loaded.values()], error):
            raise fault from error
        raise


def _load_installed() -> None:
    from seldcli.plugins.loading import from_module, installed_modules

    for module in installed_modules():
        if module not in _loaded:
            _add(module, from_module(module))


def _add(key: str, plugin: Plugin) -> None:
    """Keep a plug-in, unless one of its names is taken. A copy of a loaded one takes nothing."""
    others = [each for name, each in _loaded.items() if name != key and each.digest != plugin.digest]
    if not any(map(plugin.table, KINDS)):
        tables = ", ".join(kind.table for kind in KINDS)
        raise InputError(plugin.path, "adds nothing", advice=f"a plug-in defines one of the dicts {tables}")
    for kind in KINDS:
        for name in plugin.table(kind):
            definition = Definition(plugin, kind, name)
            if name in kind.built_in:
                raise definition.error("has the name of a built-in one", "rename it")
            for other in others:
                if name in other.table(kind):
                    raise definition.error(f"is also in {other.path}", "rename one of them")
    _loaded[key] = plugin
