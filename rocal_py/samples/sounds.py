"""Synthesises the sample sounds: sweeps, tunes and sung vowels, each with a transcript that says what it is."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.audio import write_audio

_RATE = 16_000
_IN_EACH_CLASS = 8
_NOTES = {"do": 0, "re": 2, "mi": 4, "fa": 5, "so": 7, "la": 9, "ti": 11}
"""In semitones."""
_FORMANTS = {
    "ah": (730, 1090, 2440),
    "ee": (270, 2290, 3010),
    "oo": (300, 870, 2240),
    "eh": (530, 1840, 2480),
}
"""In Hz."""

Wave = NDArray[np.float64]


def write_sounds(folder: Path) -> None:
    """Writes the sounds as FLAC files in class folders, each with a text file beside it."""
    random = np.random.RandomState(0)
    classes = {
        "sweep": (_sweep, ("up", "down")),
        "tune": (_note, [*_NOTES]),
        "vowels": (_vowel, [*_FORMANTS]),
    }
    for name, (sound_of, vocabulary) in classes.items():
        (folder / name).mkdir(parents=True)
        for number in range(_IN_EACH_CLASS):
            words, pitch = random.choice(vocabulary, random.randint(3, 9)), random.uniform(110, 220)
            times = (np.arange(round(random.uniform(0.25, 0.45) * _RATE)) / _RATE for _ in words)
            parts = [_faded(sound_of(word, pitch, time)) for word, time in zip(words, times, strict=True)]
            wave = np.pad(np.concatenate(parts), _RATE // 5)
            wave = 0.5 * wave / np.abs(wave).max() + random.normal(0, 3e-4, len(wave))
            write_audio(folder / name / f"{number}.flac", wave, _RATE, "FLAC")
            (folder / name / f"{number}.txt").write_text(" ".join(words) + "\n")


def _sweep(direction: str, pitch: float, time: Wave) -> Wave:
    hertz = 2 * pitch * 12 ** (time / time[-1])
    return np.sin(2 * np.pi * np.cumsum(hertz if direction == "up" else hertz[::-1]) / _RATE)


def _note(name: str, pitch: float, time: Wave) -> Wave:
    """Returns a plucked string, whose higher harmonics die away sooner."""
    harmonics = np.arange(1, 9)[:, None]
    phases = 2 * np.pi * 2 * pitch * 2 ** (_NOTES[name] / 12) * harmonics * time
    return np.asarray((np.sin(phases) * np.exp(-3 * harmonics * time) / harmonics).sum(axis=0))


def _vowel(name: str, pitch: float, time: Wave) -> Wave:
    """Returns a voice with vibrato, whose harmonics are strongest near the vowel's formants."""
    harmonics = np.arange(1, 32)[:, None]
    phase = 2 * np.pi * np.cumsum(pitch * (1 + 0.02 * np.sin(2 * np.pi * 5.5 * time))) / _RATE
    gains = sum(1 / (1 + ((harmonics * pitch - formant) / 90) ** 2) for formant in _FORMANTS[name])
    return np.asarray((gains * np.sin(harmonics * phase) / np.sqrt(harmonics)).sum(axis=0))


def _faded(wave: Wave) -> Wave:
    """Returns a sound that starts and ends without a click."""
    from_start = np.arange(len(wave)) / _RATE
    return np.asarray(wave * np.minimum(np.minimum(from_start / 0.01, from_start[::-1] / 0.05), 1))
