"""The evidence of a wrong format that files of one run share, where they are alike."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from seldcli.errors import SeldError
from seldcli.io.audio.decoder import BLOCK, Decoder
from seldcli.io.audio.decoders import open_decoder
from seldcli.io.audio.format_test import Evidence, FormatTest, Mismatch, pooled_mismatch
from seldcli.io.audio.health import is_in_range
from seldcli.spec.audio import AudioOptions

_SECONDS = 10  # from the start of each witness


def shared_mismatch(
    decoder: Decoder, channels: tuple[int, ...], assumed: str, options: AudioOptions
) -> Mismatch | None:
    """What the run's files show together, of those in this one's folder with its container and rate."""
    groups = options.witnesses or {}
    paths = groups.get(str(decoder.path.parent), groups.get("", ()))
    if len(paths) < 2 or decoder.live:
        return None
    return _pooled(tuple(_stamped(paths)), _likeness(decoder), channels, assumed)


def _likeness(decoder: Decoder) -> tuple[object, ...]:
    return decoder.path.suffix.lower(), decoder.rate, decoder.channels, decoder.encoding, decoder.declared


def _stamped(paths: tuple[str, ...]) -> Iterator[tuple[str, int]]:
    """Regular files with their times, so that a remembered verdict does not outlive a change."""
    for path in map(Path, paths):
        if path.is_file():
            yield str(path), path.stat().st_mtime_ns


@lru_cache(maxsize=64)
def _pooled(
    files: tuple[tuple[str, int], ...], likeness: tuple[object, ...], channels: tuple[int, ...], assumed: str
) -> Mismatch | None:
    evidence = []
    for path, _ in files:
        # A damaged file is reported when its own turn comes.
        with suppress(SeldError, OSError), open_decoder(Path(path)) as decoder:
            if _likeness(decoder) == likeness and (found := _evidence(decoder, channels)):
                evidence.append(found)
    return pooled_mismatch(evidence, assumed) if evidence else None


def _evidence(decoder: Decoder, channels: tuple[int, ...]) -> Evidence | None:
    length = min(decoder.samples or 0, _SECONDS * decoder.rate)
    test = FormatTest(decoder.rate, length)
    for _, block in zip(range(0, length, BLOCK), decoder.blocks(BLOCK), strict=False):
        chosen = block if channels == tuple(range(decoder.channels)) else block.take(channels, axis=1)
        if not is_in_range(chosen):
            return None
        test.watch(chosen)
    test.conclude()
    return test.evidence
