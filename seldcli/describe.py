"""What a file or an array holds, as plain data."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from seldcli.events.folds import fold_name
from seldcli.events.wording import fold_in_words
from seldcli.io import featurefile, sidecar
from seldcli.io.audio.arrayfile import load_array
from seldcli.io.audio.decoders import open_decoder
from seldcli.io.kinds import names_array
from seldcli.io.labels import read_recordings
from seldcli.io.labels.classlist import load_classes
from seldcli.io.modelfile import read_model, read_tensors, to_record
from seldcli.microphones import MIC, Microphones, patterns_for
from seldcli.spec.audio import AUDIO_SUFFIXES, INPUT_SUFFIXES
from seldcli.spec.labels import CLASS_LIST, LABEL_SUFFIXES
from seldcli.spec.scenes import SPLITS_FILE
from seldcli.synth.splits import SplitRecord

Description = dict[str, Any]

SUFFIXES = (*INPUT_SUFFIXES, ".csv", ".jsonl", ".safetensors", ".onnx")  # of the files looked for in a folder
_PICTURES = (".png", ".svg", ".pdf")
_SIDECARS = tuple(f"{suffix}.json" for suffix in INPUT_SUFFIXES)


def describe(path: Path, dialect: str | None = None) -> Description:
    """Any file that seld writes, or a known array's name. A model may have any name."""
    return {"file": str(path), **_by_kind(path, dialect)}


def describe_array(array: Microphones) -> Description:
    """Positions are in metres, and channels are counted from 1."""
    fold = array.fold
    shape = {"plane": "flat", "line": "line"}[fold.kind] if fold else "three-dimensional"
    found = {
        "kind": "microphone array",
        "name": array.name,
        "microphones": array.channels,
        "body": "rigid sphere" if array.on_sphere else "open",
        "aperture_m": round(array.aperture, 6),
        "shape": shape,
        "reports": fold_in_words(fold) if fold else "all directions",
        "symmetries": list(patterns_for(array)),
    }
    if array.raw_channels:
        found["recorded_channels"] = array.raw_count
        found["microphone_channels"] = [channel + 1 for channel in array.raw_channels]
    return {**found, "positions": array.positions}


def _by_kind(path: Path, dialect: str | None) -> Description:
    suffix = path.suffix.lower()
    if path.name == CLASS_LIST:
        return {"kind": "class list", "classes": load_classes(path.absolute())}
    if path.name == SPLITS_FILE and path.exists():
        return {"kind": "record of splits", **SplitRecord(path).names()}
    if suffix in _PICTURES:
        return {"kind": "picture", "bytes": path.stat().st_size}
    if suffix in INPUT_SUFFIXES:
        found = _audio(path) if suffix in AUDIO_SUFFIXES else _npy(path)
        return found | _origins(path)
    if names_array(path):
        return describe_array(load_array(path))
    if suffix in LABEL_SUFFIXES:
        return _labels(path, dialect)
    if path.name.endswith(_SIDECARS):
        path.stat()  # an absent sidecar would read as empty
        return {"kind": "sidecar", **sidecar.read(path.with_suffix(""))}
    if suffix == ".checkpoint":
        return {"kind": "checkpoint", **read_tensors(path, "checkpoint")[0]["history"]}
    return _model(path)


def _audio(path: Path) -> Description:
    with open_decoder(path) as audio:
        return {
            "kind": "audio",
            "channels": audio.channels,
            "rate": audio.rate,
            "seconds": audio.samples and audio.samples / audio.rate,
            "encoding": audio.encoding,
            "declared_format": audio.declared,
            "started": audio.started and audio.started.isoformat(" "),
        }


def _npy(path: Path) -> Description:
    if "features" not in sidecar.read(path):
        return {"kind": "array", "shape": featurefile.open_array(path).shape}
    spec = featurefile.stored_spec(path)
    frames = featurefile.FeatureFile.open(path, spec).frames
    return {
        "kind": "features",
        "shape": (spec.maps, frames, spec.bins),
        "seconds": (frames - spec.closing_frame) * spec.hop / spec.rate,
        "features": spec.to_json(),
    }


def _origins(path: Path) -> Description:
    """The names of the recordings that a file was made from."""
    found: Description = {}
    if "source" in sidecar.read(path):
        found["source"] = sidecar.origin_of(path).name
    if donors := sidecar.donors_of(path):
        found["donors"] = [donor.name for donor in donors]
    return found


def _labels(path: Path, dialect: str | None) -> Description:
    """`events` are whole events; `rows` are sources in frames, whatever the dialect."""
    files = list(read_recordings(path, dialect))
    rows_by_class: Counter[str] = Counter()
    seconds, most_sources = 0.0, 0
    for file in files:
        events = file.events
        labels, counts = np.unique(events.label, return_counts=True)
        for label, count in zip(labels.tolist(), counts.tolist(), strict=True):
            rows_by_class[events.names[label] if events.names else str(label)] += count
        seconds += int(events.frame.max(initial=-1) + 1) / events.frame_rate
        _, sources = np.unique(events.frame, return_counts=True)
        most_sources = max(most_sources, int(sources.max(initial=0)))
    first = files[0]
    return {
        "kind": "labels",
        "dialect": first.dialect.name,
        "recordings": None if first.recording is None else len(files),
        "events": sum(file.event_count for file in files),
        "rows": rows_by_class.total(),
        "frame_rate": first.events.frame_rate,
        "seconds": seconds,
        "most_sources": most_sources,
        "distance": any(file.events.distance is not None for file in files),
        "confidence": any(file.events.confidence is not None for file in files),
        "fold": first.fold and fold_name(first.fold),
        "rows_by_class": dict(rows_by_class),
    }


def _model(path: Path) -> Description:
    model = read_model(path)
    own_arrays = [array for array in model.arrays if isinstance(array, Microphones) and array != MIC]
    fitted = [name for name in ("activity_weights", "direction_weights") if name in model.tensors]
    return {
        "kind": "ensemble" if model.members else "model",
        "format": "onnx" if model.graph else "safetensors",
        "arrays": [array.name for array in model.arrays],
        "microphone_arrays": [describe_array(array) for array in own_arrays],
        "uses_tagger": any(part.opinion for part in model.parts()),
        **to_record(model),
        **{name: model.tensors[name].tolist() for name in fitted},
    }
