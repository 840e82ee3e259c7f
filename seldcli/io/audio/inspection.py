"""All that is checked in a recording's samples as they pass: their health, and their format."""

from collections.abc import Callable

import numpy as np

from seldcli.io.audio.format_test import SPACED, UNKNOWN, FormatTest, Mismatch
from seldcli.io.audio.health import Health
from seldcli.microphones import FOA, Array, as_array
from seldcli.spec.audio import AMBISONIC_FORMATS


class Inspection:
    """`test` is None where the format is not in question. `ask_others` gives the verdict on similar files."""

    def __init__(
        self, health: Health, test: FormatTest | None, ask_others: Callable[[], Mismatch | None]
    ) -> None:
        self.health, self._test, self._ask_others = health, test, ask_others
        self._mismatch: Mismatch | None = None

    def watch(self, block: np.ndarray) -> None:
        self.health.watch(block)
        if self._test:
            self._test.watch(block)

    def mismatch(self, final: bool = False) -> Mismatch | None:
        """What the channels look like, once it is clear that their format is wrong."""
        if self._test and final:
            self._test.conclude()
        if self._test and (self._test.evidence or final):
            self._mismatch = self._judge(self._test)
            self._test = None
        return self._mismatch

    def _judge(self, test: FormatTest) -> Mismatch | None:
        format, evidence = self.health.format, test.evidence
        if evidence and (own := evidence.mismatch(format)):
            # A dead or doubled channel upsets the ratio of powers, and has a message of its own.
            is_sure = own.exact or evidence.microphones in ("mic", SPACED)
            return own if is_sure or not self.health.wiring_faults() else None
        if evidence and evidence.confirms(format):
            return None
        shared = self._ask_others()
        if shared and evidence and evidence.has_alibi(format, shared.likely):
            return None
        return shared


def mismatch_problem(format: str, mismatch: Mismatch) -> str:
    subject = "its channels, with those of the files like it," if mismatch.shared else "its channels"
    if mismatch.likely == UNKNOWN:
        return f"{subject} do not look like {format}"
    # Their ratios are 2 and 3, which a real room can blur.
    rival = {"n3d": "fuma", "fuma": "n3d"}.get(mismatch.likely, format)
    likely = "an array of separate microphones" if mismatch.likely == SPACED else mismatch.likely
    also = "" if mismatch.exact or rival == format else f" (or {rival})"
    return f"{subject} look like {likely}{also}, not {format}"


def mismatch_advice(format: str, mismatch: Mismatch, expect: Array | None) -> str:
    """It names one option only where that is sure, since a wrong one would give wrong directions."""
    likely = mismatch.likely
    override = "--array dcase" if format == "mic" else f"--format {format}"
    is_usable = expect in (None, FOA) or (likely not in (SPACED, UNKNOWN) and as_array(likely) == expect)
    if not is_usable:
        advice = f"{expect} audio is needed here"
    elif likely == SPACED:
        return "give --array with the product's name or a file of their positions"
    elif likely == "mic":
        return "give --format mic if it is from DCASE's tetrahedron, and --array for any other microphones"
    elif mismatch.exact:
        advice = f"give --format {likely}"
    else:
        formats = (*AMBISONIC_FORMATS, "mic") if likely == UNKNOWN else AMBISONIC_FORMATS
        others = ", ".join(name for name in formats if name != format)
        advice = f"give the --format that the recorder wrote ({others}), or --array for separate microphones"
    return f"{advice} ({override} overrides)"
