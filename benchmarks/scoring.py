"""The table of `speed.py scoring`: against reading the same files, and at ten times the size."""

import random
import sys
import tempfile
from pathlib import Path

from timing import SELD, Cost, row, table
from workbench import Workbench

_CLIPS_PER_SCENE = 150  # of --files, which by default gives 3,000
_HEADER = "frame,class,source,azimuth,distance,onscreen\n"
_CLASSES = 13
_FOUND = 0.8  # share of events that the predictions have


def scoring(bench: Workbench, starss22: Path | None) -> None:
    table("Work", "Seconds", "Ratio", "Target", "Peak memory")
    if not starss22:
        print("skipped, since --starss22 is not given: STARSS22", file=sys.stderr)
    elif bench.wants("score STARSS22"):
        base = bench.measure([sys.executable, bench.baselines / "plain_read.py", starss22], 5)
        _show("STARSS22's 54 test files: the baseline", base, base)
        _show("`score --edition 2022`", _score(bench, starss22, "--edition 2022", 5), base, "1")
        jackknife = _score(bench, starss22, "--edition 2022 --jackknife", 5)
        _show("The same with `--jackknife`", jackknife, base, "1.2")

    if bench.wants("score 2025 clips"):
        clips, costs = _CLIPS_PER_SCENE * bench.sizes.files, []
        for files, seconds in ((clips, 5), (10 * clips, 5), (clips, 50)):
            with tempfile.TemporaryDirectory() as folder:
                _make_clips(Path(folder), files, seconds)
                costs.append(_score(bench, Path(folder), "--edition 2025 --jackknife"))
            _show(f"2025 with `--jackknife`: {files:,} clips of {seconds} s", costs[-1], costs[0])


def _show(work: str, cost: Cost, base: Cost, target: str = "") -> None:
    row(work, f"{cost.wall:.2f}", f"{cost.wall / base.wall:.2f}", target, f"{cost.megabytes:.0f} MB")


def _score(bench: Workbench, folder: Path, options: str, repeats: int = 1) -> Cost:
    return bench.measure([*SELD, "score", folder / "ref", folder / "pred", *options.split()], repeats)


def _make_clips(folder: Path, files: int, seconds: int) -> None:
    """Stereo references with two tracks of events, and predictions that miss some and misplace the rest."""
    rng = random.Random(0)
    for side in ("ref", "pred"):
        (folder / side).mkdir()
    for number in range(files):
        rows: dict[str, list[tuple[int, ...]]] = {"ref": [], "pred": []}
        for track in range(2):
            start = rng.randrange(10)
            while start < 10 * seconds:
                frames = range(start, min(start + rng.randrange(5, 30), 10 * seconds))
                label, onscreen = rng.randrange(_CLASSES), rng.randrange(2)
                azimuth, centimetres = rng.randint(-60, 60), rng.randint(100, 400)
                rows["ref"] += [(frame, label, track, azimuth, centimetres, onscreen) for frame in frames]
                if rng.random() < _FOUND:
                    guess = azimuth + rng.randint(-30, 30), centimetres + rng.randint(-60, 60)
                    rows["pred"] += [(frame, label, track, *guess, onscreen) for frame in frames]
                start = frames.stop + rng.randrange(3, 15)
        for side, cells in rows.items():
            lines = (",".join(map(str, each)) + "\n" for each in sorted(cells))
            (folder / side / f"clip{number}.csv").write_text(_HEADER + "".join(lines))
