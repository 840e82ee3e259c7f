"""A folder of scenes, each a job that depends on its own number alone."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np

from seldcli.classes import order_exactly
from seldcli.io import sidecar
from seldcli.io.atomic import write_text
from seldcli.io.audio import write_audio
from seldcli.io.labels import write_events
from seldcli.jobs.job import Job, refuse_overwrite
from seldcli.microphones import STANDARD_ARRAYS, as_array
from seldcli.spec.scenes import SPLITS, SYNTH_RATE, SceneSettings
from seldcli.synth.generated import CLASSES, Voice, clutter
from seldcli.synth.library import Recorded, find_classes, find_rooms, read_room
from seldcli.synth.scene import make_scene

log = logging.getLogger(__name__)


class Corpus:
    """The arguments are the options of `seld synth`."""

    def __init__(
        self,
        out: Path,
        arrays: Sequence[str] = ("foa",),
        settings: SceneSettings = SceneSettings(),
        *,
        sounds: Path | None = None,
        interferer_sounds: Path | None = None,
        rooms: Path | None = None,
        split: str | None = None,
        distance: bool = False,
        seed: int = 0,
    ) -> None:
        self.out, self.settings, self.split, self.distance, self.seed = out, settings, split, distance, seed
        self.arrays = [array for array in STANDARD_ARRAYS if array in arrays]
        voices = find_classes(sounds, split, out) if sounds else CLASSES
        self.classes = order_exactly(sorted(voices))
        self.voices = [voices[name] for name in self.classes]
        self.interferer: Voice = (
            Recorded.find(interferer_sounds, split, out) if interferer_sounds else clutter
        )
        self.rooms = find_rooms(rooms, split, distance) if rooms else []
        recorded = [voice for voice in (*self.voices, self.interferer) if isinstance(voice, Recorded)]
        files = [path for voice in recorded for path in voice.files]
        files += [response.path for room in self.rooms for response in room]
        own = [path for array in self.arrays for path in (out / array).rglob("*.wav")] if files else []
        refuse_overwrite(files, own)
        # A digest, since thousands of sounds would swell every sidecar, and the first is not the source.
        places = [(each.azimuth, each.elevation, each.distance) for room in self.rooms for each in room]
        self.material = sha256(
            ascii((self.classes, places, sidecar.fingerprints(files))).encode()
        ).hexdigest()

    def write_classes(self) -> None:
        path, text = self.out / "classes.txt", "".join(f"{name}\n" for name in self.classes)
        if path.exists():
            if path.read_bytes() == text.encode():
                return
            log.warning(f"{path}: held other classes, so earlier scenes in this folder no longer match it")
        write_text(path, text)

    def job(self, number: int) -> Job:
        settings = {key: vars(self)[key] for key in ("split", "distance", "seed", "material", "arrays")}
        settings |= {"scene": number, **vars(self.settings)}
        audio = [self._path(array, number, ".wav") for array in self.arrays]
        return Job(partial(self.write_scene, number), [], audio, settings, list(self._labels(number)))

    def write_scene(self, number: int) -> None:
        rng = np.random.default_rng([self.seed, (None, *SPLITS).index(self.split), number])
        room = read_room(self.rooms[number % len(self.rooms)]) if self.rooms else None
        scene = make_scene(
            rng, self.settings, self.voices, room, self.interferer, "mic" in self.arrays, number
        )
        events = scene.events if self.distance else replace(scene.events, distance=None)
        for path, folded in self._labels(number).items():
            write_events(path, events.folded() if folded else events)
        for array in self.arrays:
            with write_audio(
                self._path(array, number, ".wav"), SYNTH_RATE, as_array(array).channels, array
            ) as writer:
                for start in range(0, len(scene.audio[array]), SYNTH_RATE):
                    writer.write(scene.audio[array][start : start + SYNTH_RATE])

    def _labels(self, number: int) -> dict[Path, bool]:
        """The label files, and whether each has stereo's folded directions."""
        folders = {"metadata": self.arrays == ["stereo"]}
        if "stereo" in self.arrays[1:]:
            folders["metadata_stereo"] = True
        return {self._path(folder, number, ".csv"): folded for folder, folded in folders.items()}

    def _path(self, folder: str, number: int, suffix: str) -> Path:
        return self.out / folder / (self.split or "") / f"{self.split or 'scene'}_{number:04d}{suffix}"
