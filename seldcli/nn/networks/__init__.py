"""The networks by name. `spec.training.NETWORKS` says which module has each built-in one."""

from dataclasses import replace
from functools import partial
from importlib import import_module

from seldcli import plugins
from seldcli.model import NetworkSpec
from seldcli.nn.heads import HEADS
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
    """A plug-in's head is tried only after the rest, so that each is blamed for its own faults."""
    has_plugins_head = not found.has_own_head and spec.head not in HEADS
    suspect = plugins.among_loaded(plugins.NETWORK, name) or plugins.among_loaded(
        plugins.PRESET, spec.features.preset
    )
    if suspect:
        try_out(found, replace(spec, head="cartesian") if has_plugins_head else spec, suspect)
    if has_plugins_head:
        try_out(found, spec, plugins.find(plugins.HEAD, spec.head))
    return found.build(spec)
