"""What a recording costs through `pipe.loader()`, beside soundfile with torchaudio or librosa, and DALI.

    python -m benchmarks.audio [--data ../shared/data/audio] [--rows speech:flac window:mp3]

Figures are CPU milliseconds a sample, on one thread, with the files in the page cache: the median of 5
alternating epochs, after one that warms up and fills the cache. Every contender gives padded float32 batches.

- `speech` is the recipe `librispeech` on an utterance of 11.7 s: a speed of 0.9, 1 or 1.1, 80 log-mels from
  frames of 400 samples, and two masks each of bands and of times.
- `window` takes a random 10 s of 46 s of music, and turns 44.1 kHz stereo into 16 kHz mono.
"""

import argparse
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import librosa
import numpy as np
import soundfile
import torch
from nvidia import dali
from torchaudio import transforms

import rocal_py as rp

RATE, SECONDS, SPEEDS = 16_000, 10, (0.9, 1.0, 1.1)
EPOCHS = 5
SOURCES = {"speech": "2412-153948-0000.flac", "window": "hungarian_dance_5.ogg"}
BATCH_SIZE, FILE_COUNTS = 16, {"speech": 96, "window": 16}
ROWS = ["speech:flac", "speech:wav", "window:wav", "window:flac", "window:mp3", "window:ogg"]

Epoch = Callable[[], object]


def write_files(source: Path, folder: Path, suffix: str, count: int) -> list[Path]:
    """Writes a recording in another format, under so many names, each with a transcript."""
    folder.mkdir()
    frames, rate = soundfile.read(source, dtype="float32", always_2d=True)
    paths = [folder / f"{number}.{suffix}" for number in range(count)]
    with soundfile.SoundFile(paths[0], "w", rate, frames.shape[1]) as file:
        for start in range(0, len(frames), 2**15):  # libvorbis overflows its stack on a long write
            file.write(frames[start : start + 2**15])
    for path in paths:
        path.exists() or os.link(paths[0], path)
        path.with_suffix(".txt").write_text("some words")
    return paths


def ours(job: str, paths: list[Path], cache: str) -> Epoch:
    settings = {"batch_size": BATCH_SIZE, "num_threads": 1, "seed": 0, "cache": cache}
    if job == "speech":
        pipe = rp.load("librispeech", data=paths[0].parent, **settings)
    else:
        with rp.Pipeline(**settings) as pipe:
            files, _ = rp.fn.readers.audio(paths[0].parent, random_shuffle=True)
            audio = rp.fn.decoders.audio(files, sample_rate=RATE, downmix=True)
            pipe.set_outputs(rp.fn.crop_audio(audio, seconds=SECONDS))
    loader = pipe.loader()
    return lambda: sum(1 for _ in loader)


def through_dataloader(paths: list[Path], load: Callable[[Path], torch.Tensor]) -> Epoch:
    """`load` gives a tensor whose last axis is time."""

    def collate(batch: list[Path]) -> torch.Tensor:
        samples = [load(path) for path in batch]
        padded = torch.zeros(len(samples), *samples[0].shape[:-1], max(one.shape[-1] for one in samples))
        for row, sample in zip(padded, samples, strict=True):
            row[..., : sample.shape[-1]] = sample
        return padded

    loader = torch.utils.data.DataLoader(paths, BATCH_SIZE, shuffle=True, collate_fn=collate)
    return lambda: sum(1 for _ in loader)


def read_window(path: Path) -> tuple[np.ndarray, int]:
    with soundfile.SoundFile(path) as file:
        file.seek(random.randrange(file.frames - SECONDS * file.samplerate))
        frames = file.read(SECONDS * file.samplerate, "float32")
        return (frames[:, 0] + frames[:, 1]) / 2, file.samplerate  # `mean` takes ten times as long


def with_torchaudio(job: str, paths: list[Path]) -> Epoch:
    speed = transforms.SpeedPerturbation(RATE, SPEEDS)
    mels = transforms.MelSpectrogram(RATE, n_fft=400, hop_length=160, n_mels=80)
    masks = transforms.SpecAugment(2, 100, 2, 27, iid_masks=False, p=0.2)
    resample = transforms.Resample(44_100, RATE)

    def speech(path: Path) -> torch.Tensor:
        wave, _ = speed(torch.from_numpy(soundfile.read(path, dtype="float32")[0]))
        return masks(mels(wave).clamp_(1e-10).log_())

    def window(path: Path) -> torch.Tensor:
        return resample(torch.from_numpy(read_window(path)[0]))

    return through_dataloader(paths, speech if job == "speech" else window)


def with_librosa(job: str, paths: list[Path]) -> Epoch:
    filters = librosa.filters.mel(sr=RATE, n_fft=400, n_mels=80)

    def speech(path: Path) -> torch.Tensor:
        wave = soundfile.read(path, dtype="float32")[0]
        wave = librosa.resample(wave, orig_sr=round(RATE * random.choice(SPEEDS)), target_sr=RATE)
        mels = np.log(np.maximum(filters @ np.abs(librosa.stft(wave, n_fft=400, hop_length=160)) ** 2, 1e-10))
        mean = mels.mean()
        for view, widest in [(mels, 27), (mels.T, 100)] * 2:
            start = random.randint(0, len(view) - (width := random.randint(0, widest)))
            view[start : start + width] = mean
        return torch.from_numpy(mels)

    def window(path: Path) -> torch.Tensor:
        wave, rate = read_window(path)
        return torch.from_numpy(librosa.resample(wave, orig_sr=rate, target_sr=RATE))

    return through_dataloader(paths, speech if job == "speech" else window)


def with_dali(job: str, paths: list[Path]) -> Epoch:
    fn = dali.fn

    @dali.pipeline_def(
        batch_size=BATCH_SIZE, num_threads=1, device_id=None, exec_async=False, exec_pipelined=False
    )
    def graph() -> object:
        files, _ = fn.readers.file(files=[*map(str, paths)], random_shuffle=True, initial_fill=BATCH_SIZE)
        if job == "window":  # it cannot decode a part of a file
            wave, _ = fn.decoders.audio(files, downmix=True)
            wave = fn.slice(wave, rel_start=fn.random.uniform(range=(0, 0.7), shape=1), shape=441_000, axes=0)
            return fn.audio_resample(wave, in_rate=44_100, out_rate=RATE)
        rate = fn.random.uniform(values=[RATE / speed for speed in SPEEDS])
        wave, _ = fn.decoders.audio(files, downmix=True, sample_rate=rate)
        powers = fn.spectrogram(wave, nfft=512, window_length=400, window_step=160)  # faster than 400
        mels = fn.to_decibels(fn.mel_filter_bank(powers, sample_rate=RATE, nfilter=80), reference=1)
        for axis, widest in enumerate((27, 100)):
            anchor, shape = (fn.random.uniform(range=(0, high), shape=2) for high in (0.7, widest))
            mels = fn.erase(mels, anchor=anchor, shape=shape, axes=axis, normalized_anchor=True)
        return fn.pad(mels)

    pipe = graph()
    pipe.build()
    return lambda: [pipe.run() for _ in range(len(paths) // BATCH_SIZE)]


def milliseconds(epochs: dict[str, Epoch], count: int) -> dict[str, float]:
    """Returns each contender's CPU time for a sample. One that cannot read the files is left out."""
    times: dict[str, list[float]] = {}
    for name, epoch in epochs.items():
        try:
            epoch()
            times[name] = []
        except RuntimeError:
            if name != "DALI":
                raise
    for _ in range(EPOCHS):
        for name, runs in times.items():
            start = time.process_time()
            epochs[name]()
            runs.append(1000 * (time.process_time() - start) / count)
    return {name: statistics.median(runs) for name, runs in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/data/audio")
    parser.add_argument("--rows", nargs="+", default=ROWS, help=f"of {', '.join(ROWS)}")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    peers = {"torchaudio": with_torchaudio, "librosa": with_librosa, "DALI": with_dali}
    modes = "none", "index", "decoded"
    print(f"| Job | Files | {' | '.join(peers)} | {' | '.join(f'`{mode}`' for mode in modes)} |")
    print("|---|---|" + "--:|" * (len(peers) + len(modes)))
    with tempfile.TemporaryDirectory() as scratch:
        for job, suffix in (row.split(":") for row in arguments.rows):
            folder = Path(scratch, f"{job}-{suffix}")
            paths = write_files(arguments.data / SOURCES[job], folder, suffix, FILE_COUNTS[job])
            epochs = {name: make(job, paths) for name, make in peers.items()}
            times = milliseconds(epochs | {mode: ours(job, paths, mode) for mode in modes}, len(paths))
            best = min(times[name] for name in peers if name in times)
            cells = [f"{times[name]:.2f}" if name in times else "fails" for name in peers]
            cells += [f"{times[mode]:.2f}, {best / times[mode]:.2f}×" for mode in modes]
            print(f"| {job} | {suffix.upper()} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
