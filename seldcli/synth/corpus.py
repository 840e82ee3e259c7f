"""A folder of scenes, each a job that depends on its own number alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from seldcli.errors import InputError, SeldError
from seldcli.io.audio import write_audio
from seldcli.io.audio.arrayfile import array_text, load_array
from seldcli.io.identity import digest, digest_of
from seldcli.io.labels import write_events
from seldcli.jobs.job import Job, write_owned
from seldcli.jobs.ownership import refusal, refuse_overwrite
from seldcli.microphones import MIC, STANDARD_ARRAYS, STEREO, Array, Microphones
from seldcli.spec.labels import CLASS_LIST
from seldcli.spec.scenes import (
    ARRAY_FILE,
    MAX_MICROPHONE_SECONDS,
    SPLITS,
    SPLITS_FILE,
    SYNTH_RATE,
    SceneSettings,
)
from seldcli.synth.background import Backgrounds
from seldcli.synth.classfile import GrowingClassList
from seldcli.synth.generated import CLASSES
from seldcli.synth.library import SoundFolder, find_classes
from seldcli.synth.roomfiles import RoomFiles, find_rooms, read_room, share_rooms
from seldcli.synth.scene import make_scene
from seldcli.synth.signals import SoundMaker
from seldcli.synth.splits import SplitRecord
from seldcli.synth.variation import Varied, interferers_with


class Corpus:
    """The arguments are the options of `seld synth`. Call `prepare` before running any `job`."""

    def __init__(
        self,
        out: Path,
        formats: Sequence[str] = (),
        settings: SceneSettings = SceneSettings(),
        *,
        array: Microphones | None = None,
        sounds: Path | None = None,
        interferer_sounds: Path | None = None,
        background: Sequence[Path] = (),
        rooms: Path | None = None,
        split: str | None = None,
        distance: bool = False,
        seed: int = 0,
    ) -> None:
        self.out, self.settings, self.split, self.distance, self.seed = out, settings, split, distance, seed
        folders = find_classes(sounds, out) if sounds else {}
        interferers = SoundFolder.find(interferer_sounds, out) if interferer_sounds else None
        self.backgrounds = Backgrounds.find(background, skip=out) if background else None
        self.rooms = find_rooms(rooms, distance) if rooms else []
        self.arrays = _arrays(formats, array, self.rooms, rooms)
        self.mic = next((each for each in self.arrays if isinstance(each, Microphones)), None)
        if self.mic and self.mic.channels * settings.seconds > MAX_MICROPHONE_SECONDS:
            longest = MAX_MICROPHONE_SECONDS // self.mic.channels
            problem = f"a scene of {self.mic.channels} microphones lasts at most {longest} s"
            raise SeldError(problem, advice="lower --seconds, and raise --count")

        self._record = SplitRecord(out / SPLITS_FILE) if split else None
        if split and self._record:
            folders = {name: each.share(split, self._record) for name, each in folders.items()}
            interferers = interferers and interferers.share(split, self._record)
            self.rooms = share_rooms(self.rooms, split, self._record) if self.rooms else []

        makers: dict[str, SoundMaker] = dict(folders or CLASSES)
        self._classes = GrowingClassList(out / CLASS_LIST, list(makers))
        names = sorted(makers, key=self._classes.indices.__getitem__)
        self.makers = [makers[name] for name in names]
        self.labels = np.array([self._classes.indices[name] for name in names])  # of each maker
        self.interferer: SoundMaker | None = interferers

        recorded = [each for each in (*self.makers, self.interferer) if isinstance(each, SoundFolder)]
        self._inputs = [path for each in recorded for path in each.files]
        self._inputs += [each.path for room in self.rooms for each in room.responses]
        self._material = self._material_digest(names)
        if not settings.plain:
            self.makers = [Varied(each) for each in self.makers] if folders else self.makers
            self.interferer = interferers_with(interferers)

    def prepare(self, count: int, force: bool = False) -> None:
        """Write the files that all scenes share, unless that would spoil scenes that are there already."""
        scenes = {path for array in STANDARD_ARRAYS for path in (self.out / array).rglob("*.wav")}
        refuse_overwrite([*self._inputs, *self._background_files], scenes)
        if not force:
            self._refuse_unknown_splits(scenes)
        needs_array_file = self._needs_array_file(scenes, count, force)
        self._classes.save(force)
        if self.mic and needs_array_file:
            write_owned(self.out / ARRAY_FILE, array_text(self.mic), force)
        if self._record:
            self._record.save()

    def job(self, number: int) -> Job:
        settings = {
            "split": self.split,
            "distance": self.distance,
            "seed": self.seed,
            "material": self._material,
            "arrays": self.arrays,
            "scene": number,
            **vars(self.settings),
        }
        audio = [self._path(array.folder, number, ".wav") for array in self.arrays]
        return Job(partial(self.write_scene, number), [], audio, settings, list(self._label_files(number)))

    def write_scene(self, number: int) -> None:
        rng = np.random.default_rng([self.seed, (None, *SPLITS).index(self.split), number])
        room = read_room(self.rooms[number % len(self.rooms)]) if self.rooms else None
        mic = self.mic or False
        scene = make_scene(
            rng, self.settings, self.makers, room, self.interferer, mic, number, self.backgrounds
        )
        distance = scene.events.distance if self.distance else None
        events = replace(scene.events, label=self.labels[scene.events.label], distance=distance)
        for path, is_stereo in self._label_files(number).items():
            write_events(path, events.folded() if is_stereo else events)
        for array in self.arrays:
            audio = scene.audio[array.folder]
            path = self._path(array.folder, number, ".wav")
            with write_audio(path, SYNTH_RATE, array.channels, array.format) as writer:
                for start in range(0, len(audio), SYNTH_RATE):
                    writer.write(audio[start : start + SYNTH_RATE])

    @property
    def _background_files(self) -> Sequence[Path]:
        return self.backgrounds.files if self.backgrounds else ()

    def _material_digest(self, names: Sequence[str]) -> str:
        """Stands for the classes, sounds and rooms; thousands of sounds would swell every sidecar."""
        sounds = [
            list(map(digest, maker.files)) if isinstance(maker, SoundFolder) else name
            for name, maker in zip([*names, ""], [*self.makers, self.interferer], strict=True)
        ]
        rooms = [
            [(digest(each.path), each.azimuth, each.elevation, each.distance) for each in room.responses]
            for room in self.rooms
        ]
        return digest_of([self.labels.tolist(), sounds, rooms, list(map(digest, self._background_files))])

    def _refuse_unknown_splits(self, scenes: set[Path]) -> None:
        """Without a record, the sounds of this split could be those that the others were made from."""
        if not (self._record and self._record.is_new and self._inputs):
            return
        for path in sorted(scenes):
            if path.parent.name in SPLITS and path.parent.name != self.split:
                problem = f"{SPLITS_FILE} does not say which sounds and rooms it was made from"
                advice = "choose another -o, or give --force and remake every split"
                raise InputError(path.parent, problem, advice=advice)

    def _needs_array_file(self, scenes: set[Path], count: int, force: bool) -> bool:
        """Whether `array.csv` must be written. One that other scenes depend on is not replaced."""
        path = self.out / ARRAY_FILE
        if not self.mic or not path.exists():
            return self.mic not in (None, MIC)  # files of the tetrahedron declare it themselves
        if force:
            return True
        if load_array(path) == self.mic:
            return False
        remade = {self._path(self.mic.folder, number, ".wav") for number in range(count)}
        if any(each.is_relative_to(self.out / self.mic.folder) for each in scenes - remade):
            raise refusal(path, "is another array, which other scenes in this folder were made with")
        return True

    def _label_files(self, number: int) -> dict[Path, bool]:
        """Each with whether it has stereo's folded directions."""
        if self.arrays == [STEREO]:
            return {self._path("metadata", number, ".csv"): True}
        files = {self._path("metadata", number, ".csv"): False}
        if STEREO in self.arrays:
            files[self._path("metadata_stereo", number, ".csv")] = True
        return files

    def _path(self, folder: str, number: int, suffix: str) -> Path:
        return self.out / folder / (self.split or "") / f"{self.split or 'scene'}_{number:04d}{suffix}"


def _arrays(
    formats: Sequence[str], array: Microphones | None, rooms: Sequence[RoomFiles], folder: Path | None
) -> list[Array]:
    """What to record with. Rooms that were measured with microphones allow only those."""
    chosen = {name: STANDARD_ARRAYS[name] for name in formats}
    if array:
        chosen[array.folder] = array
    if folder and (measured := rooms[0].array):
        if any(each != measured for each in chosen.values()):
            problem = "is the array that measured these rooms, and they can give no other"
            raise InputError(folder / ARRAY_FILE, problem, advice="leave out --format and --array")
        return [measured]
    return [chosen[name] for name in STANDARD_ARRAYS if name in chosen] or [STANDARD_ARRAYS["foa"]]
