"""Audio for speed.py that `seld synth` does not make, from its scenes of a minute.

It is a program of its own, since a timed child's peak memory starts from its parent's.
"""

import argparse
import shutil
from pathlib import Path

import soundfile
import soxr
from prepare import LAB_ARRAY, save_table

from seldcli.io.audio import write_audio

CLIPS_PER_SCENE, CLIP_SECONDS = 100, 5
FRAMES_PER_SCENE = 600


def foa48(scenes: Path, out: Path) -> None:
    for path in scenes.glob("foa/*.wav"):
        audio, rate = soundfile.read(path, dtype="float32")
        soundfile.write(out / path.name, soxr.resample(audio, rate, 48_000), 48_000, "PCM_24")


def flac(scenes: Path, out: Path) -> None:
    for path in scenes.glob("foa/*.wav"):
        soundfile.write(out / f"{path.stem}.flac", *soundfile.read(path, dtype="int16"))


def clips(scenes: Path, out: Path) -> None:
    """Overlapping stereo clips, one every half second."""
    for path in scenes.glob("stereo/*.wav"):
        audio, rate = soundfile.read(path, dtype="int16")
        for number in range(CLIPS_PER_SCENE):
            start = number * rate // 2
            soundfile.write(
                out / f"{path.stem}_{number}.wav", audio[start : start + CLIP_SECONDS * rate], rate
            )


def first(folder: Path, out: Path, count: int) -> None:
    for path in sorted(each for each in folder.iterdir() if each.suffix != ".json")[:count]:
        shutil.copy(path, out)


def joined(folder: Path, out: Path, minutes: int) -> None:
    """The folder's scenes end to end, as take.wav, with their labels as take.csv."""
    paths, rows = sorted(folder.glob("*.wav")), []
    layout = soundfile.info(paths[0])
    with write_audio(out / "take.wav", layout.samplerate, layout.channels) as file:
        for minute in range(minutes):
            path = paths[minute % len(paths)]
            file.write(soundfile.read(path, dtype="float32")[0])
            for line in (folder.parent / f"metadata/{path.stem}.csv").read_text().splitlines():
                frame, rest = line.split(",", 1)
                rows.append(f"{int(frame) + FRAMES_PER_SCENE * minute},{rest}\n")
    (out / "take.csv").write_text("".join(rows))


def seven(_: Path, out: Path) -> None:
    """The positions of the lab's microphones."""
    save_table(out / "array.csv", "xyz", LAB_ARRAY)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("foa48", "flac", "clips", "first", "joined", "seven"))
    parser.add_argument("source", type=Path)
    parser.add_argument("numbers", type=int, nargs="*")
    parser.add_argument("-o", "--out", type=Path, required=True)
    given = parser.parse_args()
    unfinished = given.out.with_name(f".{given.out.name}")  # so that an interrupted run leaves no input
    unfinished.mkdir(parents=True, exist_ok=True)
    globals()[given.kind](given.source, unfinished, *given.numbers)
    unfinished.rename(given.out)
