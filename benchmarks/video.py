"""What a clip costs through `pipe.loader()`, beside torchcodec with torchvision v2.

    python -m benchmarks.video [--data ../shared/data/video] [--rows 256p:clip 720p:spread] [--memory]

Figures are CPU milliseconds a clip, on one thread, with the files in the page cache. The contenders take
turns, an epoch each, for 8 epochs, so the cache's figure includes the epoch that fills it. The peer opens the
file for each clip, as a data set does, and is given the frames that rocal_py drew. torchcodec needs FFmpeg's
shared libraries. `--memory` compares the peak memory on a video of ten seconds and on one of ten minutes.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import av
import torch
from torchvision.transforms import v2

import rocal_py as rp
from benchmarks.loaders.work import MEAN, STD

EPOCHS = 8
FILES = {
    "256p": ["kinetics_like_1.mp4", "kinetics_like_2.mp4"] * 2,
    "720p": ["cockatoo_yuv420.mp4"] * 2,
    "no-B": ["v_GGSY1Qvo990.mp4"] * 4,
}


class Job(NamedTuple):
    """A recipe with its vars, and the peer's transforms before it normalises."""

    recipe: str
    vars: dict[str, Any]
    transforms: list[Any]


_TRAINING = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()]
JOBS = {
    "clip": Job("kinetics_train", {}, _TRAINING),
    "spread": Job("kinetics_train", {"clips": "random_spread", "frames": 8, "stride": 1}, _TRAINING),
    "val": Job("kinetics_val", {}, [v2.Resize(256), v2.CenterCrop(224)]),
}
ROWS = [*(f"{files}:{job}" for files in FILES for job in ("clip", "spread")), "256p:val"]


def load(job: Job, folder: Path, **settings: Any) -> rp.Pipeline:
    """Returns a job's pipeline, on one thread."""
    settings = {"batch_size": 2, "seed": 0, "num_threads": 1, "layout": "nfchw", **settings}
    return rp.load(job.recipe, data=folder, **job.vars, **settings)


def peer_clip(path: str, frames: list[int], transform: Any) -> torch.Tensor:
    """Returns one clip from torchcodec."""
    from torchcodec.decoders import VideoDecoder

    return transform(VideoDecoder(path, seek_mode="exact", num_ffmpeg_threads=1).get_frames_at(frames).data)


def measure(job: Job, folder: Path) -> tuple[dict[str, float], float]:
    """Returns each contender's ms a clip, and the peak megabytes that the cache held for a video."""
    steps = [*job.transforms, v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    transform = v2.Compose(steps)
    warm_up = next(iter(load(job, folder, cache="none").loader()))
    theirs = peer_clip(warm_up.info.paths[0], warm_up.info.frame_numbers[0].tolist(), transform)
    assert (theirs.shape, theirs.dtype) == (warm_up.videos[0].shape, warm_up.videos.dtype)
    if job.recipe == "kinetics_val":  # nothing is drawn, so the two must agree, to a few grey levels
        assert (theirs - warm_up.videos[0]).abs().mean() * 255 * STD[0] < 2
    pipes = {mode: load(job, folder, cache=mode) for mode in ("none", "index", "auto")}
    seconds = dict.fromkeys([*pipes, "peer"], 0.0)
    videos, held = len(pipes["none"].source), 0
    for _ in range(EPOCHS):
        for mode, pipe in pipes.items():
            start = time.process_time()
            infos = [batch.info for batch in pipe.loader()]
            seconds[mode] += time.process_time() - start
        held = max(held, pipes["auto"].stats()["cache"]["bytes"])
        start = time.process_time()
        for info in infos:
            clips = zip(info.paths, info.frame_numbers.tolist(), strict=True)
            torch.stack([peer_clip(path, frames, transform) for path, frames in clips])
        seconds["peer"] += time.process_time() - start
    return {name: 1000 * total / (EPOCHS * videos) for name, total in seconds.items()}, held / videos / 1e6


def write_looped(source: Path, target: Path, seconds: float) -> None:
    """Writes a video over and over, with no new encoding, until it lasts so long."""
    with av.open(source) as original, av.open(target, "w") as looped:
        template = original.streams.video[0]
        stream = looped.add_stream_from_template(template)
        for start in range(0, round(seconds / template.time_base), template.duration):
            original.seek(0)
            for packet in filter(lambda packet: packet.size, original.demux(template)):
                packet.pts, packet.dts, packet.stream = packet.pts + start, packet.dts + start, stream
                looped.mux(packet)


def peak_megabytes(job: str, folder: Path) -> float:
    """Returns the peak memory of a process that has run a job. Call it in a new one."""
    pipe = load(JOBS[job], folder)
    for _ in range(EPOCHS):
        for _ in pipe.batches():
            pass
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def print_memory(data: Path, scratch: Path) -> None:
    """Prints the peak memory on a short video and on a long one."""
    print("| Video | Peak MB, clip | Peak MB, spread |\n|---|--:|--:|")
    for title, seconds in ("10 seconds", 10), ("10 minutes", 600):
        (folder := scratch / title / "class").mkdir(parents=True)
        write_looped(data / FILES["256p"][1], folder / "video.mp4", seconds)
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            peaks = pool.starmap(peak_megabytes, [(job, folder.parent) for job in ("clip", "spread")], 1)
        print(f"| {title} | {peaks[0]:.0f} | {peaks[1]:.0f} |", flush=True)


def print_speeds(data: Path, scratch: Path, rows: list[str]) -> None:
    """Prints a line of the table for each row."""
    print("| Files | Job | torchcodec | `none` | `index` | `auto` | Cache, MB a video |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for number, row in enumerate(rows):
        files, job = row.split(":")
        (folder := scratch / str(number) / "class").mkdir(parents=True)
        for copy, name in enumerate(FILES[files]):
            (folder / f"{copy}.mp4").symlink_to((data / name).resolve())
        costs, megabytes = measure(JOBS[job], folder.parent)
        peer = costs.pop("peer")
        cells = " | ".join(f"{cost:.1f}, {peer / cost:.2f}×" for cost in costs.values())
        print(f"| {files} | {job} | {peer:.1f} | {cells} | {megabytes:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/data/video")
    parser.add_argument("--rows", nargs="+", default=ROWS, help=f"of {', '.join(ROWS)}")
    parser.add_argument("--memory", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.memory:
            print_memory(arguments.data, Path(scratch))
        else:
            print_speeds(arguments.data, Path(scratch), arguments.rows)


if __name__ == "__main__":
    main()
