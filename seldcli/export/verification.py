"""Whether an exported network gives what torch gives, at other sizes than the one that was traced."""

import numpy as np

from seldcli.chunks import Runnable
from seldcli.errors import SeldError
from seldcli.features.windows import SPAN
from seldcli.model import ExportedNetwork, NetworkSpec
from seldcli.outputs import Outputs
from seldcli.presets import FeatureSpec
from seldcli.runtime import OnnxNetwork

# Rounding moves most values by about 1e-6. Where `bearing` hears nothing, it can tip the choice between two
# directions, so a few values move much further.
_TOLERANCE = 5e-3
_MOST_OUTLIERS = 0.02  # as a share of the values
_CUE_DEVIATION, _LEVEL_MEAN_DB, _LEVEL_DEVIATION_DB = 0.02, -30, 10  # about those of recordings


def noise(spec: FeatureSpec, chunks: int, frames: int) -> np.ndarray:
    """Random features of this many chunks and label frames, always the same."""
    shape = chunks, spec.maps, frames * spec.per_label, spec.bins
    generator = np.random.default_rng(0)
    normal = generator.standard_normal(shape, np.float32)
    source = generator.standard_normal((spec.maps, 1, 1), np.float32)  # so that there is a direction to find
    features = _CUE_DEVIATION * (source + normal / 2)
    features[:, spec.level_maps] = _LEVEL_MEAN_DB + _LEVEL_DEVIATION_DB * normal[:, spec.level_maps]
    return features


def verify(exported: ExportedNetwork, original: Runnable, spec: NetworkSpec, cores: int | None) -> None:
    """Raise unless the two agree on the shortest input, on several chunks, and on the longest input."""
    longest = original.context.longest or SPAN + 2 * original.context.margin
    network = OnnxNetwork(exported, spec.distance, cores)
    for chunks, frames in ((1, 1), (3, min(23, longest)), (1, longest)):
        features = noise(spec.features, chunks, frames)
        expected = original.run(features)
        try:
            is_right = _agree(network.run(features), expected)
        except SeldError:  # such as a shape that was fixed at the example's
            is_right = False
        if not is_right:
            raise SeldError(
                f"the network {spec.name} cannot be exported: its graph is wrong at a length of {frames}",
                "its forward must not branch or loop in Python on its input or on the input's size",
            )


def _agree(found: Outputs, expected: Outputs) -> bool:
    for ours, theirs in zip(vars(found).values(), vars(expected).values(), strict=True):
        if theirs is None:
            continue
        if ours.shape != theirs.shape:
            return False
        is_close = np.isclose(ours, theirs, rtol=_TOLERANCE, atol=_TOLERANCE)
        if 1 - is_close.mean() > _MOST_OUTLIERS:
            return False
    return True
