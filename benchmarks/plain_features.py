"""The baseline for speed: the `dcase` features of 24 kHz recordings, by librosa in double precision."""

import argparse
from itertools import combinations
from pathlib import Path

import librosa
import numpy as np
import soundfile

RATE, FFT, WINDOW, HOP, BANDS = 24_000, 1024, 960, 480, 64
TINY = 1e-8  # the official code adds it to the samples and to the energy
FILTERS = librosa.filters.mel(sr=RATE, n_fft=FFT, n_mels=BANDS)


def spectrogram(channel: np.ndarray) -> np.ndarray:
    """Shaped (frames, bins)."""
    spectra = librosa.stft(channel + TINY, n_fft=FFT, win_length=WINDOW, hop_length=HOP)
    return spectra.T[: len(channel) // HOP]


def intensity_maps(spectra: np.ndarray, powers: np.ndarray) -> list[np.ndarray]:
    w, *dipoles = spectra
    energy = powers[0] + powers[1:].mean(axis=0) + TINY
    return [(np.real(np.conj(w) * dipole) / energy) @ FILTERS.T for dipole in dipoles]


def gcc_maps(spectra: np.ndarray) -> list[np.ndarray]:
    maps = []
    for one, other in combinations(spectra, 2):
        phase = np.angle(np.conj(one) * other)
        correlation = np.fft.irfft(np.exp(1j * phase))
        maps.append(np.hstack([correlation[:, -BANDS // 2 :], correlation[:, : BANDS // 2]]))
    return maps


def features(path: Path, array: str) -> np.ndarray:
    """Shaped (maps, frames, BANDS)."""
    audio, _ = soundfile.read(path)
    spectra = np.array([spectrogram(channel) for channel in audio.T])
    powers = np.abs(spectra) ** 2
    levels = [librosa.power_to_db(power @ FILTERS.T) for power in powers]
    cues = intensity_maps(spectra, powers) if array == "foa" else gcc_maps(spectra)
    return np.array(levels + cues)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("array", choices=("foa", "mic"))
    parser.add_argument("out", type=Path, help="gets an NPY file for each recording")
    parser.add_argument("recordings", type=Path, nargs="+")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for recording in arguments.recordings:
        np.save(arguments.out / recording.with_suffix(".npy").name, features(recording, arguments.array))
