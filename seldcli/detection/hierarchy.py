"""How AudioSet's tags nest, and which of them name no source. Other taggers' tags stand alone."""

from functools import cache
from importlib.resources import files

# These describe the place or the recording.
SETTINGS = frozenset(
    {
        *("Inside, small room", "Inside, large room or hall", "Inside, public space", "Silence"),
        *("Outside, urban or manmade", "Outside, rural or natural", "Reverberation", "Echo"),
        *("Field recording", "Distortion", "Sidetone", "Wind noise (microphone)", "Effects unit"),
        *("Chorus effect", "Sound effect", "Noise", "Environmental noise", "Cacophony"),
    }
)
# These gather sounds too unlike one another to tell anybody what was heard.
UMBRELLAS = frozenset(
    {
        *("Animal", "Domestic animals, pets", "Livestock, farm animals, working animals", "Wild animals"),
        *("Fowl", "Canidae, dogs, wolves", "Vehicle", "Musical instrument", "Hands", "Mechanisms"),
        *("Tools", "Wood", "Liquid"),
    }
)


@cache
def _parents() -> dict[str, str]:
    parents = {}
    for line in files(__package__).joinpath("hierarchy.txt").read_text("utf-8").splitlines():
        if not line.startswith("#"):
            parent, children = line.split(": ")
            parents.update(dict.fromkeys(children.split(" | "), parent))
    return parents


def broader(tag: str) -> list[str]:
    """The tags that this one is a kind of, nearest first."""
    parent = _parents().get(tag)
    return [parent, *broader(parent)] if parent else []
