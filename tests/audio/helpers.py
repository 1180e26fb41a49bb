"""Sounds and pipelines for the tests of audio."""

import io

import numpy as np
import soundfile

import rocal_py as rp
from rocal_py import fn


def voice(length, seed=0):
    """A buzz that swells and fades over a little noise, in values that 16 bits hold exactly."""
    random, time = np.random.default_rng(seed), np.arange(length) / 16_000
    buzz = sum(np.sin(2 * np.pi * (120 + 17 * seed) * k * time) / k for k in range(1, 12))
    wave = 0.2 * buzz * np.sin(7 * time + seed) ** 2 + random.normal(0, 0.004, length)
    return np.float32(np.rint(wave * 32768) / 32768)


def encoded(frames, rate, format="WAV", subtype=None, **options):
    soundfile.write(file := io.BytesIO(), frames, rate, subtype, format=format, **options)
    return file.getvalue()


def write_waves(folder, waves, rate=16_000, suffix="wav"):
    """Writes `0.wav`, `1.wav` and so on, and returns the folder. A WAV holds floats."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, wave in enumerate(waves):
        soundfile.write(folder / f"{number}.{suffix}", wave, rate, "FLOAT" if suffix == "wav" else None)
    return folder


def pipeline(folder, function=lambda x: x, decoder={}, reader={}, **settings):  # noqa: B006
    """A pipeline whose outputs are a function of the decoded audio, and its extents."""
    with rp.Pipeline(**{"batch_size": 64, "seed": 0, "num_threads": 1, **settings}) as pipe:
        files, _ = fn.readers.audio(folder, **reader)
        result = function(fn.decoders.audio(files, **decoder))
        pipe.set_outputs(values=result, extents=result.extents)
    return pipe


def signals(*arguments, **options):
    """The samples of that pipeline's first batch, without their padding."""
    batch = next(pipeline(*arguments, **options).batches())
    return [values[:rows, :columns] for values, (rows, columns) in zip(*batch, strict=True)]
