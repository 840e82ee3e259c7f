"""Turned, mirrored and mixed copies of labelled recordings."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache, partial
from math import gcd
from pathlib import Path
from zlib import crc32

import numpy as np

from seldcli.errors import InputError, SeldError
from seldcli.features.sources import Source, Sources
from seldcli.geometry import Transform
from seldcli.io.audio import write_audio
from seldcli.io.audio.channels import remix
from seldcli.io.corpus import Companions, Input
from seldcli.io.labels import read_events, write_events
from seldcli.jobs.job import Job
from seldcli.recordings.labelled import Labelled
from seldcli.recordings.mixing import Mixture, donor_pools, draw_mixture
from seldcli.recordings.takes import Take, transformed
from seldcli.spec.audio import AudioOptions
from seldcli.spec.common import LABEL_RATE
from seldcli.spec.labels import label_suffix

log = logging.getLogger(__name__)

_TAG_MARK = "__"  # between a recording's stem and the steps that made its copy
_SIGN_ROW = 1024  # samples
_INT16_SCALE = 32768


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

    def planner(
        self, inputs: Sequence[Input], sources: Sources, labels: Companions, dialect: str | None = None
    ) -> Callable[[Input], list[Job]]:
        """A function that gives the jobs of each input, whose donors are among the others."""

        @cache
        def read(recording: Input) -> Take:
            return Take.read(sources(recording), labels.match(recording), dialect)

        takes = []
        if self.mixtures:
            for recording in inputs:
                with suppress(SeldError, OSError):  # reported when its own turn comes
                    takes.append(read(recording))
        pools = donor_pools(takes)
        return lambda recording: self.jobs(read(recording), recording.relative, pools.get(recording.path, []))

    def jobs(self, take: Take, relative: Path, pool: Sequence[Take] = ()) -> list[Job]:
        """One job for each mixture, or else just one. `pool` holds the possible donors."""
        numbers = range(1, self.mixtures + 1) if self.mixtures else [0]
        return [self._job(take, relative, pool, number) for number in numbers]

    def _job(self, take: Take, relative: Path, pool: Sequence[Take], mix: int) -> Job:
        """The copies of one mixture; `mix` counts from 1, and is 0 for the recording as it is."""
        rng = np.random.default_rng([self.seed, mix, crc32(bytes(relative))])
        mixture = draw_mixture(take, pool, rng) if mix else Mixture.plain(take)
        tags = [f"mix{mix}"] if mix else []
        if self.rotation:
            tags.append("rot" + "_".join(f"{angle:g}" for angle in self.rotation))
        copies = [
            self._copy(take, relative, [*tags, pattern] if pattern else tags, transform)
            for pattern, transform in self._transforms(take, rng).items()
        ]
        settings: dict[str, object] = {
            "rotate": self.rotation,
            "reading": take.source.options,
            "dialect": take.labels.dialect,
        }
        if mix:
            placing = [(each.start, each.seconds, each.at, each.transform) for each in mixture.excerpts]
            settings["excerpts"] = crc32(repr(placing).encode())
        donated = [path for donor, labels in mixture.donors.items() for path in (*donor.files, labels)]
        return Job(
            partial(_write_copies, mixture, copies, warn_if_plain=mix > 0),
            inputs=[*take.source.files, take.labels.path, *donated],
            outputs=[path for copy in copies for path in copy.sounds],
            settings=settings,
            extras=[copy.labels for copy in copies],
            donors=[donor.path for donor in mixture.donors],
        )

    def _transforms(self, take: Take, rng: np.random.Generator) -> dict[str | None, Transform]:
        """Each copy's whole transform, by its pattern's name, which is None if there are no patterns."""
        symmetries = take.symmetries
        usual = list(symmetries.patterns())
        names = []
        for wanted in self.patterns:
            if wanted == "all":
                names += usual
            else:
                names.append(str(rng.choice(usual)) if wanted == "random" else wanted)
        turn = Transform.rotation(*(self.rotation or (0, 0, 0)))
        transforms: dict[str | None, Transform] = {
            name: Transform(Transform.pattern(name).matrix @ turn.matrix) for name in names
        }
        transforms = transforms or {None: turn}
        if not all(map(symmetries.allow, transforms.values())):
            raise InputError(take.source.path, f"{symmetries} allows only the patterns {', '.join(usual)}")
        return transforms

    def _copy(self, take: Take, relative: Path, tags: list[str], transform: Transform) -> _Copy:
        stem = relative.with_name(relative.stem + _TAG_MARK + "_".join(tags))
        sounds = [self.out / array.folder / f"{stem}.wav" for array in take.arrays]
        labels = self.out / "metadata" / f"{stem}{label_suffix(take.labels.dialect.name)}"
        return _Copy(sounds, labels, transform)


def warn_of_leftovers(jobs: Sequence[Job]) -> None:
    """Name the earlier copies of these jobs' recordings, which training on the folder would take too."""
    planned = {path for job in jobs for path in job.outputs}
    originals = set(map(_untagged, planned))
    leftovers = defaultdict(list)
    for folder in sorted({path.parent for path in planned}):
        for path in sorted(folder.glob(f"*{_TAG_MARK}*.wav")):
            if path not in planned and _untagged(path) in originals:
                leftovers[_untagged(path)].append(path)
    for first, *others in leftovers.values():
        names = ", ".join([str(first), *(path.name for path in others)])
        log.warning(f"{names}: left from an earlier run; delete unless they are to be trained on too")


def _untagged(copy: Path) -> Path:
    return copy.parent / copy.stem.rpartition(_TAG_MARK)[0]


def mixed_copies(recordings: Sequence[Labelled], folder: Path, count: int, seed: int = 0) -> list[Labelled]:
    """Write `count` mixed copies of each recording into `folder`, with donors from `recordings` only."""
    takes = [Take.read(each.source, each.label_path, each.dialect) for each in recordings]
    augmenter = Augmenter(folder, (), None, count, seed)
    copies = []
    for number, take in enumerate(takes):
        # A copy is upright, holds the chosen channels and declares its format, but not its positions.
        reading = AudioOptions(array=take.source.options.array)
        for job in augmenter.jobs(take, Path(str(number), take.source.path.name), takes):
            job.work()
            (audio, *twin), (labels,) = job.outputs, job.extras
            events = read_events(labels, take.labels.dialect.name).at_rate(LABEL_RATE)
            source = Source(audio, twin[0] if twin else None, reading)
            copies.append(Labelled(source, labels, events, weight=recordings[number].weight))
    return copies


def _write_copies(mixture: Mixture, copies: Sequence[_Copy], warn_if_plain: bool) -> None:
    host = mixture.host.source
    if warn_if_plain and not mixture.excerpts:
        log.warning(f"{host.path}: no excerpt of another class fits, so a mixed copy has nothing added")
    with host.open_all() as recordings, ExitStack() as stack:
        for file, recording in enumerate(recordings):
            layout = recording.rate, len(recording.channels), recording.array.format, recording.encoding
            writers = [stack.enter_context(write_audio(copy.sounds[file], *layout)) for copy in copies]
            matrices = [recording.array.channel_matrix(copy.transform) for copy in copies]
            blocks = mixture.add_to(recording.blocks(), file, recording.rate)
            for which, block in _remixed(blocks, matrices, recording.encoding == "PCM_16"):
                writers[which].write(block)
    for copy in copies:
        write_events(copy.labels, transformed(mixture.events, copy.transform), mixture.layout.dialect)


def _remixed(
    blocks: Iterable[np.ndarray], matrices: list[np.ndarray], is_16_bit: bool
) -> Iterator[tuple[int, np.ndarray]]:
    """Each block under each matrix, with that one's index. A result is valid until the next is taken.

    Swaps of 16-bit audio stay integers and change sign in place, which is several times as fast.
    """
    swaps = is_16_bit and all(np.isin(matrix, (-1, 0, 1)).all() for matrix in matrices)
    flips_by_order = _sign_flips(matrices) if swaps else {}
    for block in blocks:
        # -32768 has no negative, so such a block goes the way on which the writer can widen the file.
        if not swaps or max(block.max(), -block.min()) > 1 - 1 / _INT16_SCALE:
            yield from enumerate(remix(block, matrix) for matrix in matrices)
            continue
        numbers = np.rint(block * _INT16_SCALE).astype(np.int16)
        row = gcd(len(block), _SIGN_ROW) * block.shape[1]
        for order, flips in flips_by_order.items():
            swapped = _reordered(numbers, order)
            rows = swapped.reshape(-1, row)
            for which, flip in flips.items():
                rows *= flip[:row]
                yield which, swapped


def _sign_flips(matrices: list[np.ndarray]) -> dict[tuple[int, ...], dict[int, np.ndarray]]:
    """For each order of channels, the index of each matrix that has it, and the signs that lead to that
    matrix from the one before."""
    flips: dict[tuple[int, ...], dict[int, np.ndarray]] = defaultdict(dict)
    last_signs: dict[tuple[int, ...], np.ndarray] = {}
    for which, matrix in enumerate(matrices):
        order = tuple(np.abs(matrix).argmax(axis=1))
        signs = matrix.sum(axis=1).astype(np.int16)
        # A long row of them, since NumPy is slow to broadcast along an axis as short as the channels.
        flips[order][which] = np.tile(signs * last_signs.get(order, 1), _SIGN_ROW)
        last_signs[order] = signs
    return flips


def _reordered(block: np.ndarray, order: tuple[int, ...]) -> np.ndarray:
    result = block.copy()
    for new, old in enumerate(order):
        if new != old:
            result[:, new] = block[:, old]
    return result
