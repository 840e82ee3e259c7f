"""Whether a model that was read from a file makes sense.

Headers of format version 1 have no checksum, so this is all that stands between damage and wrong answers.
"""

from typing import Any

from seldcli.model import OPINION, ExportedNetwork, Model, NetworkSpec
from seldcli.presets import PRESETS, feature_spec
from seldcli.spec.common import MAX_CLASSES
from seldcli.spec.labels import MAX_SOURCES
from seldcli.spec.training import ENSEMBLE_METHODS

_STAGE_ORDERS = (["joint"], ["sed"], ["sed", "doa"])
_WIDEST = 8  # as `--width` allows
_OPINION_TENSORS = {"trunk", "grain", "mean", "landmarks", "sharpness", "naming", "accepting", "rules"}
_ENSEMBLE_TENSORS: tuple[set[str], ...] = (
    set(),
    {"activity_weights", "direction_weights"},
    {"logit_weights", "direction_matrix"},
)


def impossible_field(model: Model, version: int) -> str | None:
    """The name of a field of the header that no model can have, if there is one."""
    classes = len(model.classes)
    is_sound = {
        "classes": 0 < classes <= MAX_CLASSES and all(isinstance(name, str) for name in model.classes),
        "thresholds": len(model.thresholds) == classes and all(map(_is_share, model.thresholds)),
        "networks": _has_sound_networks(model),
        "method": model.method in ENSEMBLE_METHODS if model.members else model.method is None,
        "members": all(len(member.classes) == classes for member in model.members),
        "tensors": _has_sound_tensors(model),
        "training": isinstance(model.training, list) and all(map(_is_training_record, model.training)),
        "provenance": isinstance(model.provenance, dict),
        "exported": all(map(_is_runnable, model.exported.values())),
        "features": version > 1 or all(map(_has_a_presets_features, model.networks.values())),
    }
    for name, sound in is_sound.items():
        if not sound:
            return name
    in_members = (impossible_field(member, version) for member in model.members)
    return next(filter(None, in_members), None)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_share(value: Any) -> bool:
    return _is_number(value) and 0 <= value <= 1


def _has_sound_networks(model: Model) -> bool:
    if model.members:
        return not model.networks
    return list(model.networks) in _STAGE_ORDERS and all(
        isinstance(spec.name, str)
        and isinstance(spec.head, str)
        and isinstance(spec.classes, int)
        and spec.classes == len(model.classes)
        and _is_number(spec.width)
        and 0 < spec.width <= _WIDEST
        and isinstance(spec.tracks, int)
        and 1 <= spec.tracks <= MAX_SOURCES
        and isinstance(spec.distance, bool)
        for spec in model.networks.values()
    )


def _has_sound_tensors(model: Model) -> bool:
    """Whether each belongs to a stage or a method. A network checks its own when it loads them."""
    if model.members:
        return set(model.tensors) - {"plain_directions"} in _ENSEMBLE_TENSORS
    if model.opinion and {name.partition(".")[0] for name in model.opinion} != _OPINION_TENSORS:
        return False
    return all(name.partition(".")[0] in (*model.networks, OPINION) for name in model.tensors)


def _is_runnable(network: ExportedNetwork) -> bool:
    margin, longest = network.context.margin, network.context.longest
    are_counts = all(isinstance(each, int) and each >= 0 for each in (network.number, margin, longest or 0))
    return are_counts and (longest is None or longest > 2 * margin)


def _is_training_record(record: object) -> bool:
    if not isinstance(record, dict) or not isinstance(record.get("stage"), str):
        return False
    curve = record.get("curve", [])
    return isinstance(curve, list) and all(map(_is_curve_point, curve))


def _is_curve_point(point: object) -> bool:
    return isinstance(point, dict) and "seconds" in point and all(map(_is_number, point.values()))


def _has_a_presets_features(spec: NetworkSpec) -> bool:
    features = spec.features
    return features.preset in PRESETS and features == feature_spec(features.preset, *features.arrays)
