"""What a user may say about naming sounds."""

from dataclasses import dataclass
from pathlib import Path

TAGGER_VARIABLE = "SELD_TAGGER"
UNKNOWN = "unknown"  # the class of a source that no tag fits
MIN_SECONDS = 0.3  # shorter finds are mostly echoes
GAP = 0.5  # seconds, as between barks or words; a longer one joins different sounds from one side


@dataclass(frozen=True)
class NamingOptions:
    """The tagger, and at most one of three ways to give the classes. With none, its tags are the classes."""

    tagger: Path | None = None  # else $SELD_TAGGER, else YAMNet
    tagger_rate: int | None = None  # Hz, for a model whose metadata lacks it
    only: tuple[str, ...] = ()  # tags
    tags: Path | None = None  # a CSV of class,tag
    examples: Path | None = None  # a folder of clips for each class
