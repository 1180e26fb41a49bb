"""Times the record readers beside `files.file`, and a large COCO file beside pycocotools.

python -m benchmarks.readers records FOLDER_OF_JPEGS
python -m benchmarks.readers coco [--annotations FILE --images FOLDER]
"""

import contextlib
import functools
import gc
import io
import json
import math
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import typer
from pycocotools.coco import COCO
from rich.console import Console
from rich.table import Table

import rocal_py as rp
from rocal_py.ops.readers import files, records
from rocal_py.sources.coco import CocoSource
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.records import index
from tests.sources import writers

ROUNDS = 7
IMAGES, OBJECTS, SIZE = 118_000, 860_000, (480, 640)
MASKED_SAMPLES = 300
FORMATS = {
    "WebDataset": (writers.write_tar, records.webdataset),
    "TFRecord": (writers.write_tfrecord, records.tfrecord),
    "RecordIO": (writers.write_recordio, records.mxnet),
    "Caffe": (writers.write_caffe, records.caffe),
    "Caffe2": (writers.write_caffe2, records.caffe2),
    "Parquet, Snappy": (writers.write_parquet, records.parquet),
    "Parquet, plain": (functools.partial(writers.write_parquet, compression="none"), records.parquet),
}

app = typer.Typer(add_completion=False)


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def read_all(source: EncodedSource, order: list[int]) -> None:
    for sample in order:
        source.read(sample)


def training_pipeline(scratch: Path, reader: dict[str, str]) -> Any:
    nodes = [
        {**reader, "name": ["jpegs", "labels"], "random_shuffle": True},
        {"op": "decoders.image"},
        {"op": "random_resized_crop", "size": 224},
        {"op": "crop_mirror_normalize", "name": "images", "stats": "imagenet"},
    ]
    path = scratch / "pipeline.yaml"
    path.write_text(json.dumps({"version": 1, "nodes": nodes, "outputs": ["images", "labels"]}))
    return rp.load(path, batch_size=50, num_threads=2, cache="index", seed=0)


def epoch(loader: Any) -> None:
    for _ in loader:
        pass
    time.sleep(0.2)  # what it prefetches for the next epoch is its own CPU time, and not the next reader's


@app.command()
def records(folder: Path, count: int = 1000) -> None:
    """CPU time, in shuffled order, with the page cache and the seek indexes warm; the best of 7 rounds."""
    given = files.file(file_root=str(folder))
    # The number at the end keeps Parquet from storing a repeated image once. Decoders ignore it.
    samples = [(given.read(n % len(given)) + b"%d" % n, n % 10) for n in range(count)]
    order = np.random.default_rng(0).permutation(count).tolist()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        index.cache_home = lambda: scratch  # the indexes go with the files
        (scratch / "files").mkdir()
        for number, (data, _) in enumerate(samples):
            (scratch / f"files/{number:07}.jpg").write_bytes(data)
        ways = {"files.file": (files.file, {"file_root": str(scratch / "files")})}
        for name, (write, reader) in FORMATS.items():
            reader(path=write(scratch / f"{name} import", samples[:1]))
            ways[name] = reader, {"path": str(write(scratch / name, samples))}
        times, work = {}, {}
        for name, (reader, arguments) in ways.items():
            opener = functools.partial(reader, **arguments)
            times[name] = [timed(opener)[1], timed(opener)[1], math.inf, math.inf]
            loader = training_pipeline(scratch, {"op": f"readers.{reader.__name__}", **arguments}).loader()
            work[name] = functools.partial(read_all, opener(), order), functools.partial(epoch, loader)
        for _ in range(ROUNDS):
            for name, (read, train) in work.items():
                times[name][2] = min(times[name][2], timed(read)[1])
                times[name][3] = min(times[name][3], timed(train)[1])
    table = Table("µs an image", "first open", "later open", "read", "training loader", "against files")
    for name, row in times.items():
        ratio = row[3] / times["files.file"][3]
        table.add_row(name, *(f"{seconds / count * 1e6:,.1f}" for seconds in row), f"{ratio:.2f}×")
    Console().print(table)


def write_coco(path: Path) -> None:
    """As large as instances_train2017.json, with its fields and polygons of about its length."""
    random = np.random.default_rng(0)
    extras = {
        "license": 1,
        "date_captured": "2013-11-14 16:28:13",
        "coco_url": "u" * 55,
        "flickr_url": "u" * 65,
    }
    images = [
        {"id": n, "file_name": f"{n:012}.jpg", "height": SIZE[0], "width": SIZE[1], **extras}
        for n in range(IMAGES)
    ]
    shapes = []
    for corners in random.integers(6, 46, 5000):
        angles = np.sort(random.uniform(0, 2 * np.pi, corners))
        outline = random.uniform(120, 360, 2) + random.uniform(5, 120) * np.c_[np.cos(angles), np.sin(angles)]
        box = np.r_[outline.min(axis=0), np.ptp(outline, axis=0)]
        shape = {"segmentation": [outline.round(2).ravel().tolist()], "bbox": box.round(2).tolist()}
        shapes.append(shape | {"area": box[2] * box[3], "iscrowd": 0})
    objects = [
        shapes[n % len(shapes)] | {"id": n, "image_id": image, "category_id": 1 + n % 80}
        for n, image in enumerate(random.integers(IMAGES, size=OBJECTS).tolist())
    ]
    categories = [{"id": n, "name": f"class {n}"} for n in range(1, 81)]
    document = {"images": images, "annotations": objects, "categories": categories}
    path.write_text(json.dumps(document))
    (path.parent / images[0]["file_name"]).touch()


def measure_coco(path: Path, root: Path, way: str) -> list[str]:
    """Runs in a process of its own, so that its resident memory is the reader's."""
    before = psutil.Process().memory_info().rss
    if way == "pycocotools":
        with contextlib.redirect_stdout(io.StringIO()):
            reference, seconds = timed(lambda: COCO(path))
        ids = list(reference.imgs)

        def draw(sample: int) -> object:
            return np.array([reference.annToMask(entry) for entry in reference.imgToAnns[ids[sample]]])
    else:
        source, seconds = timed(lambda: CocoSource(path, root, masks="masks" in way))

        def draw(sample: int) -> object:
            return source.annotations.instance_masks(sample, tuple(source.annotations.sizes[sample].tolist()))

    gc.collect()
    row = [way, f"{seconds:.1f}", f"{(psutil.Process().memory_info().rss - before) / 1e6:,.0f}"]
    if way == "rocal_py, boxes":
        return row
    draw(0)
    drawing = timed(lambda: sum(draw(sample) is not None for sample in range(MASKED_SAMPLES)))[1]
    return [*row, f"{drawing / MASKED_SAMPLES * 1e3:.2f}"]


@app.command()
def coco(annotations: Path | None = None, images: Path | None = None) -> None:
    """CPU time and resident memory, on a real file and its images or else on a generated file."""
    table = Table("", "open, s", "held, MB", "instance masks, ms an image")
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        path = annotations or Path(folder, "instances.json")
        if not annotations:
            pool.submit(write_coco, path).result()
        table.title = f"{path.stat().st_size / 1e6:,.0f} MB of JSON"
        for way in "pycocotools", "rocal_py, boxes", "rocal_py, with masks":
            table.add_row(*pool.submit(measure_coco, path, images or path.parent, way).result())
    Console().print(table)


if __name__ == "__main__":
    app()
