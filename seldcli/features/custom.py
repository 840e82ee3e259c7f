"""The maps of a plug-in's cue, with what its functions return checked."""

import numpy as np

from seldcli import plugins
from seldcli.presets import CueKind, FeatureSpec, Group


def custom_maps(spectra: np.ndarray, spec: FeatureSpec, group: Group) -> np.ndarray:
    """From (channels, frames, FFT bins) to the group's cue, shaped (maps, frames, bins)."""
    definition = plugins.find(plugins.CUE, group.cue)
    with definition.running("compute its maps"):
        maps = np.asarray(definition.instance_of(CueKind).compute(spectra, spec))
    _check(maps, (group.cues.stop - group.cues.start, spectra.shape[1], spec.bins), definition)
    return maps


def turned_maps(maps: np.ndarray, mixing: np.ndarray, group: Group) -> np.ndarray:
    """The group's cue as it would be had its channels been mixed by this signed permutation."""
    definition = plugins.find(plugins.CUE, group.cue)
    swap = definition.instance_of(CueKind).swap
    assert swap
    with definition.running("swap its maps"):
        turned = np.asarray(swap(maps, mixing))
    _check(turned, maps.shape, definition)
    return turned


def _check(maps: np.ndarray, shape: tuple[int, ...], definition: plugins.Definition) -> None:
    if maps.shape != shape:
        raise definition.error(
            f"gives maps shaped {maps.shape}, not {shape}", "the axes are (maps, frames, bins)"
        )
    if maps.dtype.kind not in "biuf" or not np.isfinite(maps).all():
        raise definition.error("gives values that are not finite real numbers")
