"""CPU time an image on a local Ray cluster: `executor: ray` beside tuned Ray Data.

python -m tests.offline_ray -m benchmarks.ray_loading [FOLDER]

Both do a random resized crop of 224 and a flip in their workers, send bytes, and normalise on the trainer, to
float32 NCHW tensors. The cluster has one node, and then two, of which the trainer's has no CPUs for workers.
"""

import argparse
import contextlib
import functools
import logging
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import ray
import torch
from ray.cluster_utils import Cluster
from torchvision.io import decode_image
from torchvision.transforms import v2

import rocal_py as rp
from benchmarks.loaders.checks import check_epoch
from benchmarks.loaders.contenders.dataloader import normalise_into
from benchmarks.loaders.data import VARIANTS, list_pictures
from benchmarks.loaders.report import markdown
from benchmarks.loaders.timing import cpu_seconds
from benchmarks.loaders.work import Loader, Work
from tests.offline_ray import assert_offline

BATCH_SIZE = 64
WARM_SHARE = 0.97  # Of an epoch's decodes that find their index. Each actor has to see each file once.
SETTLING_SECONDS = 0.5  # For what a loader does ahead of its next epoch, which counts as its own.


class Cost(NamedTuple):
    """CPU seconds an image."""

    cluster: float
    trainer: float
    trainers_raylet: float


def augment(files: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    transform = v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()])
    images = torch.empty(len(files["bytes"]), 3, 224, 224, dtype=torch.uint8)
    for slot, data in zip(images, files["bytes"], strict=True):
        slot.copy_(transform(decode_image(torch.frombuffer(bytearray(data), dtype=torch.uint8), "RGB")))
    labels = [int(Path(path).parent.name) for path in files["path"]]
    return {"images": images.numpy(), "labels": np.array(labels)}


class RayData:
    """One task reads and augments whole batches, which the trainer normalises into reused memory."""

    def __init__(self, work: Work) -> None:
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        paths = [str(path) for path, _ in list_pictures(work.folder)]
        files = ray.data.read_binary_files(
            paths, include_paths=True, shuffle="files", override_num_blocks=len(paths) // (2 * BATCH_SIZE)
        )
        self._dataset = files.map_batches(augment, batch_size=BATCH_SIZE)
        self._images = torch.empty(BATCH_SIZE, 3, 224, 224)

    def __iter__(self) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        for batch in self._dataset.iter_batches(batch_size=BATCH_SIZE):
            images = normalise_into(self._images, torch.from_numpy(batch["images"]))
            yield images, torch.from_numpy(batch["labels"])


def on_actors(work: Work, cache: str) -> Loader:
    settings = {"batch_size": BATCH_SIZE, "num_workers": work.threads, "num_threads": 1, "cache": cache}
    pipe = rp.load("imagenet_train", "ray", data=str(work.folder), seed=0, **settings)
    loader, hits = pipe.loader(), 0
    while cache == "index":
        images = take_epoch(loader)
        hits, before = pipe.stats()["cache"]["hits"], hits
        if hits - before >= WARM_SHARE * images:
            break
    return loader


LOADERS: dict[str, Callable[[Work], Loader]] = {
    "rocal_py, no cache": functools.partial(on_actors, cache="none"),
    "rocal_py, index, warm": functools.partial(on_actors, cache="index"),
    "Ray Data, torchvision": RayData,
}


def take_epoch(loader: Loader) -> int:
    images = sum(len(labels) for _, labels in loader)
    time.sleep(SETTLING_SECONDS)
    return images


def cost_of_epoch(loader: Loader, raylet: psutil.Process) -> Cost:
    # The trainer's own clock is read innermost, so that it leaves out the reading of the others.
    cluster, node, trainer = cpu_seconds(), sum(raylet.cpu_times()[:2]), time.process_time()
    images = take_epoch(loader)
    trainer, node = time.process_time() - trainer, sum(raylet.cpu_times()[:2]) - node
    return Cost((cpu_seconds() - cluster) / images, trainer / images, node / images)


@contextlib.contextmanager
def local_cluster(nodes: int, cpus: int) -> Iterator[psutil.Process]:
    """Gives the raylet of the trainer's node, which holds its object store and receives from other nodes."""
    assert_offline()
    store = {"object_store_memory": 2**30}
    head = {"num_cpus": cpus if nodes == 1 else 0, "include_dashboard": False, **store}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    try:
        ray.init(cluster.address, log_to_driver=False, logging_level=logging.ERROR)
        if nodes == 2:
            cluster.add_node(num_cpus=cpus, **store)
        yield psutil.Process(cluster.head_node.all_processes["raylet"][0].process.pid)
    finally:
        ray.shutdown()
        cluster.shutdown()


def measure(work: Work, nodes: int, runs: int) -> dict[str, Cost]:
    """Each loader has a cluster to itself, or it would be charged for the others' idle workers."""
    costs = {}
    for title, open_loader in LOADERS.items():
        with local_cluster(nodes, work.threads) as raylet:
            loader = open_loader(work)
            check_epoch(loader, work, [224], shuffled=True)
            take_epoch(loader)
            epochs = [cost_of_epoch(loader, raylet) for _ in range(runs)]
            costs[title] = Cost(*map(statistics.median, zip(*epochs, strict=True)))
            del loader
    return costs


def table(costs: dict[str, Cost]) -> str:
    *_, peer = costs.values()
    rows = [
        [
            title,
            f"{1000 * cost.cluster:.2f}",
            f"{cost.cluster / peer.cluster:.2f}",
            f"{1 / cost.trainer:,.0f}",
            f"{1 / (cost.trainer + cost.trainers_raylet):,.0f}",
        ]
        for title, cost in costs.items()
    ]
    header = ["Loader", "CPU ms an image", "× Ray Data", "Images/s a trainer core", "With its raylet"]
    return markdown(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("folder", nargs="?", type=Path, help="JPEGs (default: the sample set)")
    add("--workers", type=int, default=2, help="CPUs that make batches (default: 2)")
    add("--batches", type=int, default=40, help="in an epoch (default: 40)")
    add("--nodes", type=int, nargs="+", choices=[1, 2], default=[1, 2], help="default: 1 2")
    add("--runs", type=int, default=3, help="epochs; the median counts (default: 3)")
    options = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory(prefix="rocal_py-bench-") as scratch:
        count = options.batches * BATCH_SIZE
        folder = VARIANTS["photos"].make(options.folder or rp.sample_data(), count, Path(scratch))
        work = Work("train", folder, BATCH_SIZE, options.workers, Path(scratch))
        for nodes in options.nodes:
            print(f"\nRay {ray.__version__}, {nodes} node(s), {count:,} files, batch {BATCH_SIZE}:\n")
            print(table(measure(work, nodes, options.runs)), flush=True)


if __name__ == "__main__":
    main()
