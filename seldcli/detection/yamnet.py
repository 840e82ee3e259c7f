"""The default tagger, Google's YAMNet (Apache 2.0), and where a tagger is found."""

import logging
import os
import sys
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


def find_tagger(given: Path | None = None) -> Path:
    """The file given, else $SELD_TAGGER, else YAMNet, which is downloaded the first time."""
    if named := given or os.environ.get(TAGGER_VARIABLE):
        return Path(named)
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "seld-tagger/yamnet.tflite"
    if not path.exists():
        _download(path)
    return path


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
