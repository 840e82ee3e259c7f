"""The dialects and limits of label files, and what a user may ask of events."""

from dataclasses import dataclass

MAX_ROWS = 5_000_000  # of one label file, with each frame of a listed event as a row
MAX_LABEL_BYTES = 256 << 20
MAX_SOURCES = 100  # rows that are matched with one another in one frame
MAX_HELD_SECONDS = 3600  # of --gap and --min-seconds, for which rows wait in memory

RATE_2019 = 50  # frames a second
EDITIONS = tuple(str(year) for year in range(2019, 2026))
TIMED_DIALECTS = ("2019-ref", "events", "audacity")  # a row is a whole event, in seconds
DIALECTS = ("seld", *EDITIONS, "polar", "polar-cm", "polar-m", "l3das", *TIMED_DIALECTS, "jsonl")
LABEL_SUFFIXES = (".csv", ".tsv", ".jsonl", ".txt")
CLASS_LIST = "classes.txt"  # in or beside a folder of labels, it stands for --classes


def label_suffix(dialect: str | None) -> str:
    return {"audacity": ".txt", "jsonl": ".jsonl"}.get(dialect or "", ".csv")


@dataclass(frozen=True)
class EventOptions:
    """Which events to keep and to join. None leaves a step to the command's default, else skips it."""

    threshold: float | None = None  # the least confidence, from 0 to 1
    min_seconds: float | None = None  # shorter events are dropped
    gap: float | None = None  # seconds; a pause no longer than this is bridged

    def with_defaults(self, defaults: "EventOptions") -> "EventOptions":
        given = {name: value for name, value in vars(self).items() if value is not None}
        return EventOptions(**(vars(defaults) | given))
