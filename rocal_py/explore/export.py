"""Writes what a pipeline makes to a new folder, in the forms that readers take."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rocal_py.engine.session import Session
from rocal_py.errors import GraphError, RocalError
from rocal_py.explore.coco_file import Record, coco_file, coco_objects
from rocal_py.explore.scenes import Scene, Scenes, holds_pixels, output_images
from rocal_py.graph.lowering import fitting_boxes, probe
from rocal_py.pipeline import Pipeline
from rocal_py.sources.class_folders import CLASSES_FILE
from rocal_py.system.machine import usable_cores

_CHANNELS = {"jpg": (1, 3), "png": (1, 2, 3, 4)}


def export(pipe: Pipeline, folder: Path, epochs: int, suffix: str, advance: Callable[[], None]) -> int:
    """Gives the number of images. `advance` is called after each batch. No existing file is replaced."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RocalError(f"{folder} is not empty; export writes only to a new or empty folder")
    images = output_images(pipe)
    _check_formats(pipe, images, suffix)
    scenes, writer = Scenes(pipe, images.values()), _Writer(pipe, folder, suffix)
    graph = fitting_boxes(scenes.graph, pipe.source, probe(scenes.graph, pipe.source))
    session = Session(graph, pipe.source, pipe.settings._replace(device="cpu"), seed_is_chosen=True)
    titles = [f"_{_file_name(title)}" * (len(images) > 1) for title in images]
    records: list[Record] = []
    with ThreadPoolExecutor(usable_cores()) as pool:
        for _ in range(epochs):
            for batch in session.begin():
                tasks = [
                    (int(batch.info.ids[row]), title, scene)
                    for row in np.flatnonzero(~batch.info.padded).tolist()
                    for title, scene in zip(titles, scenes.of(batch, row), strict=True)
                ]
                written = [pool.submit(writer.write, len(records) + k, *task) for k, task in enumerate(tasks)]
                records += [future.result() for future in written]
                advance()
    writer.finish(records)
    return len(records)


class _Writer:
    def __init__(self, pipe: Pipeline, folder: Path, suffix: str) -> None:
        self._source, self._folder, self._suffix = pipe.source, folder, suffix
        self._class_folders = _class_folders(pipe.classes)
        self._used_folders: dict[str, int] = {}

    def write(self, number: int, sample: int, title: str, scene: Scene) -> Record:
        """An image and its mask. Gives what the index says of them."""
        key = self._source.key(sample)
        stem = f"{self._class_folder(scene.labels)}{number:06}_{_file_name(PurePosixPath(key).stem)}{title}"
        width, height = scene.size
        record = {"file_name": f"{stem}.{self._suffix}", "source": key, "width": width, "height": height}
        self._save(f"images/{record['file_name']}", scene.image if self._suffix == "npy" else scene.pixels())
        if scene.mask is not None:
            self._save(f"masks/{stem}.png", _narrowed(scene.mask))
        if scene.boxes is not None:
            return record | {"objects": coco_objects(scene)}
        return record if self._source.annotations else record | {"label": scene.labels.tolist()}

    def finish(self, records: list[Record]) -> None:
        annotations, classes = self._source.annotations, self._source.classes
        index: Record = {"classes": classes, "images": records}
        if annotations and annotations.objects:
            index = coco_file(records, classes, annotations)
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / "annotations.json").open("x", encoding="utf-8") as file:
            file.write(json.dumps(index))
        if self._used_folders:
            stated = {"classes": classes, "folders": dict(sorted(self._used_folders.items()))}
            (self._folder / "images" / CLASSES_FILE).write_text(json.dumps(stated), encoding="utf-8")

    def _class_folder(self, label: NDArray[Any]) -> str:
        """An image of mixed classes belongs in none."""
        if not self._source.labelled or label.ndim or label.dtype.kind not in "iu":
            return ""
        name = self._class_folders.get(
            int(label), f"{int(label)}" if not self._class_folders else f"_{int(label)}"
        )
        self._used_folders[name] = int(label)
        return f"{name}/"

    def _save(self, name: str, array: NDArray[Any]) -> None:
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            if path.suffix == ".npy":
                np.save(file, array)
            else:
                image = Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)
                image.save(file, quality=95, subsampling=0, compress_level=1)


def _check_formats(pipe: Pipeline, images: dict[str, str], suffix: str) -> None:
    for title, name in images.items():
        format = pipe.format_of(name)
        assert format
        deep = (format.integer and format.dtype != "uint8") or not holds_pixels(format)
        if suffix in _CHANNELS and (deep or format.channels not in _CHANNELS[suffix]):
            raise GraphError(
                f"the output '{title}' is {format}, which a .{suffix} cannot hold; use --format npy"
            )


def _file_name(text: str) -> str:
    """Safe in a path, on any system."""
    return re.sub(r"[^\w-]+", "_", text).strip("_")[:50] or "_"


def _class_folders(classes: Sequence[str]) -> dict[int, str]:
    """Named after the classes. If they would clash, or sort in another order, each gets its label first."""
    names = [*map(_file_name, classes)]
    clash = max(Counter(map(str.casefold, names)).values(), default=0) > 1 or names != sorted(names)
    digits = len(str(len(names)))
    return {label: f"{label:0{digits}}_" * clash + name for label, name in enumerate(names)}


def _narrowed(mask: NDArray[Any]) -> NDArray[Any]:
    if mask.min() < 0 or mask.max() >= 2**16:
        raise RocalError(f"a mask has ids from {mask.min()} to {mask.max()}, and a PNG holds 0 to 65535")
    return mask.astype(np.uint8 if mask.max() < 2**8 else np.uint16)
