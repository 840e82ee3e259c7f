"""Sound event localization and detection: which sound, when, and from where.

    events = seldcli.load("model.safetensors").predict("take.wav")

The names here are imported when they are first used, so that `import seldcli` loads nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"
__all__ = ["Events", "LoadedModel", "SeldError", "detect", "load", "load_plugin", "score", "train"]

if TYPE_CHECKING:
    from seldcli.api import LoadedModel, detect, load, score, train
    from seldcli.errors import SeldError
    from seldcli.events import Events
    from seldcli.plugins import load_plugin
else:  # out of a type checker's sight, so that it still finds a misspelt name
    _MODULES = {"Events": "events", "SeldError": "errors", "load_plugin": "plugins"}

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'seldcli' has no attribute {name!r}")
        return getattr(import_module(f"seldcli.{_MODULES.get(name, 'api')}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
