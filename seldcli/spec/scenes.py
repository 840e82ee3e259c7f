"""The settings and limits of synthetic scenes."""

from dataclasses import dataclass

SYNTH_RATE = 24_000
SPLITS = ("train", "val", "test")
MAX_SCENE_SECONDS = 600
MAX_MICROPHONE_SECONDS = 4800  # microphones times seconds; a scene is made in memory, and this takes 0.5 GB
SPLITS_FILE = "splits.json"  # in a corpus, the split of each sound and room
ARRAY_FILE = "array.csv"  # the positions, beside a corpus's audio or measured responses


@dataclass(frozen=True)
class SceneSettings:
    """What `synth` puts in a scene. Pairs are ranges to draw from."""

    seconds: float = 30.0
    polyphony: int = 2
    moving: float = 0.3  # share of sources
    same_class: float = 0.0  # chance that a source takes the class of one that it overlaps
    interferers: int | None = None  # unlabelled sources at once; see `interfering_tracks`
    snr: tuple[float, float] = (15.0, 30.0)  # dB
    rt60: tuple[float, float] = (0.15, 0.5)  # seconds
    plain: bool = False  # busy and clean: sounds as they are, even noise, and an ideal microphone
    label_pause: int = 2  # frames of silence that stay labelled, as those within a word do

    @property
    def interfering_tracks(self) -> int:
        """One, or none in a plain scene, unless `interferers` says otherwise."""
        if self.interferers is None:
            return 0 if self.plain else 1
        return self.interferers
