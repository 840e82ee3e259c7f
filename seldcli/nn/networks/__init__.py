"""The networks by name. `spec.training.NETWORKS` says which module has each."""

from importlib import import_module

from seldcli.errors import SeldError
from seldcli.nn.network import Design
from seldcli.spec.training import NETWORKS


def design(name: str) -> Design:
    if name not in NETWORKS:
        raise SeldError(f"this version of seld has no network {name}; upgrade it")
    return import_module(f"{__name__}.{NETWORKS[name]}").DESIGNS[name]
