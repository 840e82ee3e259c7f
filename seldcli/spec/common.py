"""What holds for every kind of file."""

from pathlib import Path

STREAM = Path("-")  # standard input or output
LABEL_RATE = 10  # frames a second of labels and of every network's output
MAX_CLASSES = 1000
MAX_HOURS = 24  # of one recording or label file
