"""Running a plug-in's code, from a file or from an installed package."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import blake2b
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from seldcli.errors import InputError, SeldError
from seldcli.plugins.definitions import KINDS, Plugin, fault_in, in_words

ENTRY_POINT_GROUP = "seldcli.plugins"


def from_file(path: Path) -> Plugin:
    """The very bytes that are hashed are run, and no bytecode is cached beside them."""
    if path.suffix != ".py":
        raise InputError(path, "is no plug-in", advice="give a Python file, whose name ends in .py")
    source = path.read_bytes()
    digest = _digest([source])
    module = ModuleType(f"seld_plugin_{digest}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # where dataclasses and pickle look for it
    with _failing_as(path):
        exec(compile(source, path, "exec"), vars(module))
    return Plugin(path, path, digest, _tables(module, path))


def installed_modules() -> list[str]:
    """The modules that the installed packages name as plug-ins."""
    from importlib.metadata import entry_points  # slow to import

    return sorted({each.module for each in entry_points(group=ENTRY_POINT_GROUP)})


def from_module(name: str) -> Plugin:
    root = _root_of(name)
    if not root:
        raise SeldError(f"the installed plug-in {name} has no source", "reinstall or uninstall its package")
    with _failing_as(root):
        module = import_module(name)
    path = Path(module.__file__ or root)
    return Plugin(path, root, installed_digest(name), _tables(module, path), is_installed=True)


def installed_digest(name: str) -> str:
    """Stands for all the Python files of a module's package, which is not imported."""
    root = _root_of(name)
    if not root:
        return ""
    files = sorted(root.rglob("[!.]*.py")) if root.is_dir() else [root]  # editors leave hidden links
    return _digest(each.read_bytes() for each in files)


def _root_of(name: str) -> Path | None:
    """The folder of a module's outermost package, or the file of a module that is in none."""
    spec = find_spec(name.partition(".")[0])
    if spec and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    return Path(spec.origin) if spec and spec.origin else None


def _digest(sources: Iterable[bytes]) -> str:
    return blake2b(b"".join(sources), digest_size=16).hexdigest()


@contextmanager
def _failing_as(root: Path) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise fault_in([root], error) or InputError(root, in_words(error)) from error


def _tables(module: ModuleType, path: Path) -> dict[str, dict[str, Any]]:
    tables = {}
    for kind in KINDS:
        table = getattr(module, kind.table, {})
        if _is_selds_own(kind.table, table):
            continue
        if not isinstance(table, dict) or not all(isinstance(name, str) for name in table):
            raise InputError(path, f"its {kind.table} must be a dict, with names as its keys")
        tables[kind.table] = table
    return tables


def _is_selds_own(name: str, table: object) -> bool:
    """Whether the plug-in has only imported it, as with `from seldcli.presets import PRESETS`."""
    ours = [module for key, module in list(sys.modules.items()) if key.startswith("seldcli.")]
    return any(vars(module).get(name) is table for module in ours)
