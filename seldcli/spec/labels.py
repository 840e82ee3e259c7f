"""The dialects and limits of label files."""

MAX_ROWS = 5_000_000  # of one label file, with each frame of a listed event as a row
MAX_LABEL_BYTES = 256 << 20
MAX_SOURCES = 100  # rows that are matched with one another in one frame

RATE_2019 = 50  # frames a second
EDITIONS = tuple(str(year) for year in range(2019, 2026))
TIMED_DIALECTS = ("2019-ref", "events", "audacity")  # a row is a whole event, so these cannot be streamed
DIALECTS = ("seld", *EDITIONS, "polar", "polar-cm", "polar-m", *TIMED_DIALECTS)
LABEL_SUFFIXES = (".csv", ".tsv", ".txt")


def label_suffix(dialect: str | None) -> str:
    return ".txt" if dialect == "audacity" else ".csv"
