"""Label files and class lists."""

from seldcli.io.labels.reader import LabelFile, find_labels, label_suffixes, read_events, read_labels
from seldcli.io.labels.writer import write_events

__all__ = ["LabelFile", "find_labels", "label_suffixes", "read_events", "read_labels", "write_events"]
