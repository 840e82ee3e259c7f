"""What a file holds, as plain data."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from seldcli.io import featurefile, sidecar
from seldcli.io.audio.decoders import open_decoder
from seldcli.io.labels import read_labels
from seldcli.io.labels.classlist import load_classes
from seldcli.io.modelfile import read_model, read_tensors, to_record
from seldcli.spec.audio import AUDIO_SUFFIXES, INPUT_SUFFIXES
from seldcli.spec.labels import LABEL_SUFFIXES

SUFFIXES = (*INPUT_SUFFIXES, ".csv", ".safetensors")  # of the files that are looked for in a folder
_PICTURES = (".png", ".svg", ".pdf")


def _audio(path: Path) -> dict[str, Any]:
    with open_decoder(path) as audio:
        seconds = audio.samples and audio.samples / audio.rate
        found = {
            "channels": audio.channels,
            "rate": audio.rate,
            "seconds": seconds,
            "encoding": audio.encoding,
        }
        return {"kind": "audio", **found, "declared_format": audio.declared}


def _array(path: Path) -> dict[str, Any]:
    if "features" not in sidecar.read(path):
        return {"kind": "array", "shape": featurefile.open_array(path).shape}
    spec = featurefile.stored_spec(path)
    frames = featurefile.FeatureFile.open(path, spec).frames
    seconds = (frames - spec.closing_frame) * spec.hop / spec.rate
    return {
        "kind": "features",
        "shape": (spec.maps, frames, spec.bins),
        "seconds": seconds,
        "features": spec.to_json(),
    }


def _labels(path: Path, dialect: str | None) -> dict[str, Any]:
    labels = read_labels(path, dialect)
    events = labels.events
    rows = sorted(Counter(events.label.tolist()).items())
    return {
        "kind": "labels",
        "dialect": labels.dialect.name,
        "rows": len(events),
        "frame_rate": events.frame_rate,
        "seconds": int(events.frame.max(initial=-1) + 1) / events.frame_rate,
        "most_sources": int(np.unique(events.frame, return_counts=True)[1].max(initial=0)),
        "distance": events.distance is not None,
        "rows_by_class": {
            events.names[label] if events.names else str(label): count for label, count in rows
        },
    }


def describe(path: Path, dialect: str | None = None) -> dict[str, Any]:
    """Any file that seld writes. A model may have any name."""
    suffix = path.suffix.lower()
    if path.name == "classes.txt":
        found: dict[str, Any] = {"kind": "class list", "classes": load_classes(path.absolute())}
    elif suffix in _PICTURES:
        found = {"kind": "picture", "bytes": path.stat().st_size}
    elif suffix in LABEL_SUFFIXES:
        found = _labels(path, dialect)
    elif suffix in INPUT_SUFFIXES:
        found = _audio(path) if suffix in AUDIO_SUFFIXES else _array(path)
        provenance = sidecar.read(path)
        found |= {key: provenance[key] for key in ("source", "donors") if key in provenance}
    elif path.name.endswith(tuple(f"{each}.json" for each in INPUT_SUFFIXES)):
        path.stat()
        found = {"kind": "sidecar", **sidecar.read(path.with_suffix(""))}
    elif suffix == ".checkpoint":
        found = {"kind": "checkpoint", **read_tensors(path, "checkpoint")[0]["history"]}
    else:
        model = read_model(path)
        found = {
            "kind": "ensemble" if model.members else "model",
            "arrays": [array.to_json() for array in model.arrays],
            **to_record(model),
        }
        shares = ("activity_weights", "direction_weights")
        found |= {name: model.tensors[name].tolist() for name in shares if name in model.tensors}
    return {"file": str(path), **found}
