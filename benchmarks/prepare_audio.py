"""The inputs of speed.py, from a folder of `seld synth` scenes that last a minute each."""

import shutil
import sys
from pathlib import Path

import soundfile
import soxr

from seldcli.io.audio import write_audio


def folders(scenes: Path) -> None:
    """Copies at 48 kHz and as FLAC; folders of one and four scenes; 2,000 stereo clips."""
    for folder in (scenes / "foa48", scenes / "flac", Path("clips/stereo")):
        folder.mkdir(parents=True, exist_ok=True)
    for path in sorted(scenes.glob("foa/*.wav")):
        audio, rate = soundfile.read(path, dtype="float32")
        soundfile.write(scenes / "foa48" / path.name, soxr.resample(audio, rate, 48_000), 48_000, "PCM_24")
        soundfile.write(scenes / "flac" / f"{path.stem}.flac", audio, rate)
        stereo, rate = soundfile.read(scenes / "stereo" / path.name, dtype="int16")
        for clip in range(100):
            soundfile.write(
                f"clips/stereo/{path.stem}_{clip}.wav", stereo[clip * rate // 2 :][: 5 * rate], rate
            )
    for name, pattern in (("one", "*/*0000.*"), ("few", "*/*000[0-3].*")):
        for path in scenes.glob(pattern):
            Path(name, path.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, Path(name, path.parent.name))


def long(scenes: Path, name: str, minutes: int) -> None:
    """The scenes end to end, with their labels."""
    paths, rows = sorted(scenes.glob("foa48/*.wav")), []
    with write_audio(Path(f"{name}.wav"), 48_000, 4) as file:
        for minute in range(minutes):
            path = paths[minute % len(paths)]
            file.write(soundfile.read(path, dtype="float32")[0])
            cells = (row.partition(",") for row in (scenes / f"metadata/{path.stem}.csv").read_text().split())
            rows += [f"{int(frame) + 600 * minute},{rest}\n" for frame, _, rest in cells]
    Path(f"{name}.csv").write_text("".join(rows))


if __name__ == "__main__":
    if sys.argv[1] == "long":
        long(Path(sys.argv[2]), sys.argv[3], int(sys.argv[4]))
    else:
        folders(Path(sys.argv[2]))
