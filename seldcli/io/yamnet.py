"""The default tagger, Google's YAMNet (Apache 2.0), and where a tagger is found."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seldcli.errors import SeldError
from seldcli.spec.detection import TAGGER_VARIABLE

log = logging.getLogger(__name__)

URL = (
    "https://storage.googleapis.com/mediapipe-assets/"
    "yamnet_audio_classifier_with_metadata.tflite?generation=1661875980774466"
)
SHA256 = "10c95ea3eb9a7bb4cb8bddf6feb023250381008177ac162ce169694d05c317de"
SIZE = 4_126_810  # bytes
EMBEDDING, WEIGHTS, BIAS = 115, 116, 117  # the tensors that enter its last layer
_TIMEOUT = 20  # seconds without an answer


def cached_path() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "seld-tagger/yamnet.tflite"


def tagger_at_hand(given: Path | None = None) -> Path | None:
    """The file given, else $SELD_TAGGER, else YAMNet if it has been downloaded."""
    if named := given or os.environ.get(TAGGER_VARIABLE):
        return Path(named)
    return cached_path() if cached_path().exists() else None


def find_tagger(given: Path | None = None) -> Path:
    """As `tagger_at_hand`, but YAMNet is downloaded the first time."""
    if path := tagger_at_hand(given):
        return path
    _download(cached_path())
    return cached_path()


@contextmanager
def quiet_stderr() -> Iterator[None]:
    """LiteRT announces itself on the process's standard error, and has no switch for that."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _download(path: Path) -> None:
    import pooch

    log.info(f"downloading the tagger, {SIZE / 1e6:.0f} MB, to {path}")
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=_TIMEOUT)
    try:
        pooch.retrieve(URL, f"sha256:{SHA256}", path.name, path.parent, downloader=downloader)
    except (OSError, ValueError) as error:  # the errors of `requests` are OSErrors
        cause = type(error).__name__ if isinstance(error, OSError) else "its checksum is wrong"
        raise SeldError(
            f"the tagger could not be downloaded ({cause}); fetch {URL} elsewhere and save it as {path}, "
            f"or name it with --tagger or ${TAGGER_VARIABLE}"
        ) from None
