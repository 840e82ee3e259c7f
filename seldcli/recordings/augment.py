"""Turned, mirrored and mixed copies of labelled recordings."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from math import gcd
from pathlib import Path
from zlib import crc32

import numpy as np

from seldcli.errors import InputError
from seldcli.features.sources import Source
from seldcli.geometry import Transform
from seldcli.io.audio import write_audio
from seldcli.io.audio.channels import remix
from seldcli.io.labels import read_events, write_events
from seldcli.jobs.job import Job
from seldcli.recordings.labelled import Labelled
from seldcli.recordings.mixing import Mixture, Scene, draw_mixture
from seldcli.spec.common import LABEL_RATE
from seldcli.spec.labels import label_suffix

log = logging.getLogger(__name__)

_SIGN_ROW = 1024  # samples


@dataclass(frozen=True)
class _Copy:
    sounds: list[Path]  # the audio, and its twin if it has one
    labels: Path
    transform: Transform


@dataclass(frozen=True)
class Augmenter:
    """Plans the copies of recordings: mixed first, then rotated, then given each pattern.

    `patterns` holds names, `all` or `random`. If it is empty, the mixed or rotated copies are the only ones.
    """

    out: Path
    patterns: tuple[str, ...] = ("all",)
    rotation: tuple[float, float, float] | None = None
    mixtures: int = 0
    seed: int = 0

    def jobs(self, scene: Scene, relative: Path, pool: Sequence[Scene] = ()) -> list[Job]:
        """One job for each mixture, or else just one. `pool` holds the possible donors."""
        jobs = []
        for number in range(1, self.mixtures + 1) if self.mixtures else [0]:
            rng = np.random.default_rng([self.seed, number, crc32(bytes(relative))])
            mixture = draw_mixture(scene, pool, rng) if number else Mixture.plain(scene)
            copies = [
                self._copy(scene, relative, [*[f"mix{number}"] * bool(number), *tags], transform)
                for tags, transform in dict(self._transforms(scene, rng)).items()
            ]
            donors = [path for donor, labels in mixture.donors.items() for path in (*donor.files, labels)]
            placing = [
                (each.start, each.seconds, each.at, each.transform.matrix) for each in mixture.excerpts
            ]
            settings = {
                "rotate": self.rotation,
                "reading": scene.source.options,
                "dialect": scene.labels.dialect,
            }
            job = Job(
                partial(_write_copies, mixture, copies, warn_if_plain=bool(number)),
                inputs=[*scene.source.files, scene.labels.path, *donors],
                outputs=[path for copy in copies for path in copy.sounds],
                settings={**settings, "excerpts": crc32(repr(placing).encode())} if number else settings,
                extras=[copy.labels for copy in copies],
                donors=[donor.path for donor in mixture.donors],
            )
            jobs.append(job)
        return jobs

    def _transforms(
        self, scene: Scene, rng: np.random.Generator
    ) -> Iterator[tuple[tuple[str, ...], Transform]]:
        """Each copy's transform, with the words that name it."""
        allowed = scene.patterns
        kind = (
            "+".join(map(str, scene.arrays))
            + " audio"
            + " with labels that have no elevation" * (scene.constraints != scene.arrays)
        )
        refusal = InputError(scene.source.path, f"{kind} allows only the patterns {', '.join(allowed)}")
        turn = Transform.rotation(*(self.rotation or (0, 0, 0)))
        if not all(array.suits(turn) for array in scene.constraints):
            raise refusal
        tags = ("rot" + "_".join(f"{angle:g}" for angle in self.rotation),) if self.rotation else ()
        if not self.patterns:
            yield tags, turn
        for wanted in self.patterns:
            names = {"all": list(allowed), "random": [str(rng.choice(list(allowed)))]}.get(wanted, [wanted])
            for name in names:
                if name not in allowed:
                    raise refusal
                yield (*tags, name), Transform(allowed[name].matrix @ turn.matrix)

    def _copy(self, scene: Scene, relative: Path, tags: list[str], transform: Transform) -> _Copy:
        stem = relative.with_name(f"{relative.stem}__{'_'.join(tags)}")
        labels = self.out / "metadata" / f"{stem}{label_suffix(scene.labels.dialect.name)}"
        return _Copy([self.out / array.folder / f"{stem}.wav" for array in scene.arrays], labels, transform)


def donor_pools(scenes: list[Scene]) -> dict[Path, list[Scene]]:
    """The donors for each folder: its own, since folders often hold splits, or all if it has just one."""
    folders: dict[Path, list[Scene]] = {}
    for scene in scenes:
        folders.setdefault(scene.source.path.parent, []).append(scene)
    return {folder: own if len(own) > 1 else scenes for folder, own in folders.items()}


def mixed_copies(recordings: Sequence[Labelled], folder: Path, count: int, seed: int = 0) -> list[Labelled]:
    """Write `count` mixed copies of each recording into `folder`, with donors from `recordings` only."""
    scenes = [Scene.read(each.source, each.label_path, each.dialect) for each in recordings]
    augmenter = Augmenter(folder, (), None, count, seed)
    copies = []
    for number, scene in enumerate(scenes):
        for job in augmenter.jobs(scene, Path(str(number), scene.source.path.name), scenes):
            job.work()
            (audio, *twin), (labels,) = job.outputs, job.extras
            events = read_events(labels, scene.labels.dialect.name).at_rate(LABEL_RATE)
            copies.append(Labelled(Source(audio, twin[0] if twin else None), labels, events))
    return copies


def _write_copies(mixture: Mixture, copies: Sequence[_Copy], warn_if_plain: bool) -> None:
    host = mixture.host.source
    if warn_if_plain and not mixture.excerpts:
        log.warning(f"{host.path}: no excerpt of another class fits, so a mixed copy has nothing added")
    with host.open_all() as recordings, ExitStack() as stack:
        for sound, recording in enumerate(recordings):
            layout = recording.rate, len(recording.channels), recording.array.format, recording.encoding
            writers = [stack.enter_context(write_audio(copy.sounds[sound], *layout)) for copy in copies]
            matrices = [recording.array.channel_matrix(copy.transform) for copy in copies]
            blocks = mixture.add_to(recording.blocks(), sound, recording.rate)
            for which, block in _remixed(blocks, matrices, recording.encoding == "PCM_16"):
                writers[which].write(block)
    for copy in copies:
        write_events(copy.labels, mixture.events.transformed(copy.transform), mixture.layout.dialect)


def _remixed(
    blocks: Iterable[np.ndarray], matrices: list[np.ndarray], short: bool
) -> Iterator[tuple[int, np.ndarray]]:
    """Each block under each matrix. Swaps of 16-bit audio stay integers, which is several times as fast."""
    swaps = short and all(np.isin(matrix, (-1, 0, 1)).all() for matrix in matrices)
    orders = [tuple(np.abs(matrix).argmax(axis=1)) for matrix in matrices]
    # Long rows of signs, since NumPy is slow to broadcast along an axis as short as the channels.
    signs = [np.tile(matrix.sum(axis=1).astype(np.int16), _SIGN_ROW) for matrix in matrices]
    for block in blocks:
        # -32768 has no negative, so such a block goes the way on which the writer can widen the file.
        if not swaps or max(block.max(), -block.min()) > 32767 / 32768:
            yield from enumerate(remix(block, matrix) for matrix in matrices)
            continue
        numbers = np.rint(block * 32768).astype(np.int16)
        row = gcd(len(block), _SIGN_ROW) * block.shape[1]
        swapped = {order: _reordered(numbers, order).reshape(-1, row) for order in set(orders)}
        for which, order in enumerate(orders):
            yield which, (swapped[order] * signs[which][:row]).reshape(block.shape)


def _reordered(block: np.ndarray, order: tuple[int, ...]) -> np.ndarray:
    result = block.copy()
    for new, old in enumerate(order):
        if new != old:
            result[:, new] = block[:, old]
    return result
