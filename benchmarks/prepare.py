"""Turn the public downloads that README.md lists into the material of the benchmarks, at 24 kHz."""

import argparse
import csv
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import soundfile
import soxr

from seldcli.geometry import XYZ, to_angles
from seldcli.io.audio.channels import TO_FOA

RATE = 24_000
PEAK = 0.9  # of a response or an everyday sound
LEAD = 48  # samples of a response before its direct sound
FADE = RATE // 20  # samples at the end of a response
ROOM_SECONDS = {"AudioBooth": 0.5, "MainChurch": 1.2, "OldChurch": 1.2, "Vislab": 0.5}
LAB_SECONDS = 0.6
LAB_SLANT = 0.03536  # metres: 5 cm at 45 degrees
# The source that the dataset names 90 degrees is at +y.
LAB_ARRAY = [
    *[(0.05, 0, 0), (-0.05, 0, 0)],
    *[(0, y, z) for z in (LAB_SLANT, -LAB_SLANT) for y in (LAB_SLANT, -LAB_SLANT)],
    (0, 0, 0),
]
RESPEAKER_ARRAY = [(0.02285 * x, 0.02285 * y, 0) for x, y in ((1, 1), (-1, 1), (-1, -1), (1, -1))]
RESPEAKER_DISTANCES = {"50cm": 0.5, "150cm": 1.5}  # metres, of the recordings that are used
STARSS22_OUTPUT = "1_1_dev_split0_accdoa_foa_20240422221840_test"
DIRECTIONS_HEADER = ("file", "room", "azimuth", "elevation", "distance_m")


def find(downloads: Path, pattern: str) -> list[Path]:
    """Files at any depth, so that it does not matter how an archive was unpacked."""
    found = sorted(path for path in downloads.rglob(pattern) if not path.name.startswith("."))
    if not found:
        raise FileNotFoundError(f"{downloads} holds no {pattern}")
    return found


def load(path: Path) -> np.ndarray:
    """Shaped (samples, channels), at RATE."""
    audio, rate = soundfile.read(path, always_2d=True)
    return soxr.resample(audio, rate, RATE)


def save(path: Path, audio: np.ndarray, peak: float | None = None, subtype: str = "PCM_16") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, audio * (peak / np.abs(audio).max()) if peak else audio, RATE, subtype)


def save_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def trimmed(taps: np.ndarray, direct_sound: int, seconds: float) -> np.ndarray:
    """A response from LEAD samples before its direct sound, faded out after `seconds`."""
    length = round(seconds * RATE)
    taps = np.pad(taps, ((LEAD, length), (0, 0)))[direct_sound : direct_sound + length]
    taps[-FADE:] *= np.linspace(1, 0, FADE)[:, None]
    return taps


def direct_angles(foa: np.ndarray) -> tuple[float, float]:
    """Azimuth and elevation of a trimmed response's first 2 ms, by the intensity from 0.3 to 5 kHz."""
    spectra = np.fft.rfft(foa[: 2 * LEAD], 1024, axis=0)
    hertz = np.fft.rfftfreq(1024, 1 / RATE)
    band = spectra[(hertz >= 300) & (hertz <= 5000)]
    azimuth, elevation = to_angles((band[:, :1].conj() * band[:, XYZ]).real.sum(axis=0))
    return round(float(azimuth), 1), round(float(elevation), 1)


def loudest_stretch(sound: np.ndarray) -> np.ndarray:
    """Of the parts within 30 dB of the peak, joined over pauses of under a second, the one of most energy."""
    hop = RATE // 100
    powers = np.add.reduceat(sound**2, np.arange(0, len(sound), hop))
    loud = hop * np.flatnonzero(powers >= powers.max() / 1000)  # where each loud hop starts
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > RATE) + 1)
    stretches = [sound[run[0] : run[-1] + hop] for run in runs]
    return max(stretches, key=np.linalg.norm)


def sounds(downloads: Path, out: Path) -> None:
    for path in find(downloads, "dcase2016_task2_train/*.wav"):
        name = path.stem.rstrip("0123456789")
        save(out / name / f"{path.stem}.flac", load(path).mean(axis=1))


def esc10(downloads: Path, out: Path) -> None:
    takes = defaultdict(list)
    for path in find(downloads, "0?? - */?-*-?.ogg"):
        fold_and_source = path.stem[:-2]
        takes[path.parent, fold_and_source].append(path)
    for (folder, _), paths in takes.items():
        # Takes of one source are alike, so more than one could lie on both sides of a split.
        stretches = {path.stem: loudest_stretch(load(path).mean(axis=1)) for path in paths}
        loudest = max(stretches, key=lambda stem: float(np.linalg.norm(stretches[stem])))
        name = folder.name.partition(" - ")[2].lower().replace(" ", "_")
        save(out / name / f"{loudest}.flac", stretches[loudest], PEAK)


def noise(downloads: Path, out: Path) -> None:
    for name in ("city", "coffee-shop", "wind"):
        save(out / f"{name}.flac", load(find(downloads, f"sounds/{name}.ogg")[0]).mean(axis=1), 0.5)


def rooms(downloads: Path, out: Path) -> None:
    rows = []
    for room, seconds in ROOM_SECONDS.items():
        survey = find(downloads, f"{room}/Soundfield/LsPos.txt")[0]
        for number, position in enumerate(np.loadtxt(survey, ndmin=2), 1):
            foa = load(survey.with_name(f"ls{number}.wav")) @ TO_FOA["fuma"].T
            pressure = np.abs(foa[:, 0])
            taps = trimmed(foa, int(np.argmax(pressure > 0.3 * pressure.max())), seconds)
            name = f"{room}/ls{number}.flac"
            save(out / name, taps, PEAK, "PCM_24")
            rows.append((name, room, *direct_angles(taps), f"{np.linalg.norm(position):.2f}"))
    save_table(out / "directions.csv", DIRECTIONS_HEADER, rows)


def lab(downloads: Path, out: Path) -> None:
    rows = []
    for path in find(downloads, "FRL_array/*_Absorptive_[01][0-9][05]_S[0-9][0-9][0-9]-*.wav"):
        ((panels, degrees, centimetres),) = re.findall(r"_(\d+)_S(\d+)-(\d+)_", path.name)
        taps = load(path)
        name = f"{panels}/{degrees}-{centimetres}.flac"
        save(out / name, trimmed(taps, int(np.abs(taps[:, -1]).argmax()), LAB_SECONDS), PEAK)
        rows.append((name, panels, (int(degrees) + 180) % 360 - 180, 0, int(centimetres) / 100))
    save_table(out / "directions.csv", DIRECTIONS_HEADER, rows)
    save_table(out / "array.csv", "xyz", LAB_ARRAY)


def respeaker(downloads: Path, out: Path) -> None:
    rows = []
    for path in find(downloads, "a180e20*/*cm/a180e19*.wav"):
        if path.parent.name not in RESPEAKER_DISTANCES:
            continue
        name = f"{path.parent.name}_{path.name}"
        copy(path, out / name)
        metres = RESPEAKER_DISTANCES[path.parent.name]
        talkers = re.findall(r"a(\d+)e(\d+)_", path.name)
        rows += [(name, number, *angles, metres) for number, angles in enumerate(talkers)]
    save_table(out / "truth.csv", ("file", "source", "azimuth", "elevation", "distance_m"), rows)
    save_table(out / "array.csv", "xyz", RESPEAKER_ARRAY)


def starss22(downloads: Path, out: Path) -> None:
    for path in find(downloads, "metadata_dev/dev-test-*/fold4_*.csv"):
        copy(path, out / "ref" / path.name)
    for path in find(downloads, f"{STARSS22_OUTPUT}/*.csv"):
        copy(path, out / "pred" / path.name)


PARTS: dict[str, Callable[[Path, Path], None]] = {
    each.__name__: each for each in (sounds, esc10, noise, rooms, lab, respeaker, starss22)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("downloads", type=Path, help="the folder that holds the unpacked downloads")
    parser.add_argument("data", type=Path, help="gets a folder for each part")
    parser.add_argument("--only", action="append", choices=list(PARTS), help="default: all parts")
    arguments = parser.parse_args()
    missing = []
    for name in arguments.only or PARTS:
        try:
            PARTS[name](arguments.downloads, arguments.data / name)
        except FileNotFoundError as error:
            missing.append(f"{name}: {error}; benchmarks/README.md says what to download")
        else:
            print(arguments.data / name)
    if missing:
        sys.exit("\n".join(missing))


if __name__ == "__main__":
    main()
