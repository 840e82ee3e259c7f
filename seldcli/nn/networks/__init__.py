"""The networks by name. `spec.training.NETWORKS` says which module has each built-in one."""

from dataclasses import replace
from functools import partial
from importlib import import_module

from seldcli import plugins
from seldcli.model import NetworkSpec
from seldcli.nn.heads import HEADS, head_class
from seldcli.nn.network import Design, Network
from seldcli.nn.recipe import Recipe
from seldcli.nn.trial import try_out
from seldcli.spec.training import NETWORKS


def design(name: str) -> Design:
    """A built-in network's design, or a plug-in's. What a plug-in builds is tried out before it is used."""
    if name in NETWORKS:
        found = import_module(f"{__name__}.{NETWORKS[name]}").DESIGNS[name]
    else:
        definition = plugins.find(plugins.NETWORK, name)
        found = definition.instance_of(Design)
        if not (isinstance(found.ours, Recipe) and isinstance(found.paper, Recipe | None)):
            raise definition.error("needs a seldcli.nn.recipe.Recipe as its recipe")
    return replace(found, build=partial(_build, name, found))


def _build(name: str, found: Design, spec: NetworkSpec) -> Network:
    network = None if name in NETWORKS else plugins.find(plugins.NETWORK, name)
    if not found.has_own_head and spec.head not in HEADS:
        head_class(spec.head)  # which refuses a missing head, before the network is blamed for it
        if network:
            try_out(found, replace(spec, head="cartesian"), network)
        try_out(found, spec, plugins.find(plugins.HEAD, spec.head))
    elif network:
        try_out(found, spec, network)
    return found.build(spec)
