"""Label files and class lists."""

from seldcli.io.labels.labelfile import LabelFile
from seldcli.io.labels.reader import find_labels, label_suffixes, read_events, read_labels, read_recordings
from seldcli.io.labels.recordings import recording_path, write_recordings
from seldcli.io.labels.writer import write_events

__all__ = [
    "LabelFile",
    "find_labels",
    "label_suffixes",
    "read_events",
    "read_labels",
    "read_recordings",
    "recording_path",
    "write_events",
    "write_recordings",
]
