"""`rocal-py export`: writes a pipeline's images and annotations to a folder that readers can load."""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rocal_py.engine.session import Session
from rocal_py.errors import GraphError, RocalError
from rocal_py.explore.annotated_image import AnnotatedImage, ImageExtractor, holds_pixels, output_images
from rocal_py.explore.coco_file import Record, coco_file, coco_objects
from rocal_py.explore.overlay import class_name
from rocal_py.graph.lowering import fitting_boxes, probe
from rocal_py.lowering import image as lowered
from rocal_py.lowering.annotations.instances import instances_of
from rocal_py.pipeline import Pipeline
from rocal_py.sources.class_folders import CLASSES_FILE
from rocal_py.system.machine import usable_cores

_CHANNEL_COUNTS = {"jpg": (1, 3), "png": (1, 2, 3, 4)}


def export(pipe: Pipeline, folder: Path, epochs: int, suffix: str, advance: Callable[[], None]) -> int:
    """Writes every image output of some epochs, with its annotations. No existing file is replaced.

    Args:
        pipe: The pipeline. It is run on the CPU from epoch 0, and its own epochs do not advance.
        folder: A new or empty folder, which gets `images/`, `annotations.json` and any `masks/`. Rotated
            boxes are also written to `labelTxt/`, in DOTA's format.
        epochs: How many augmented copies of the data set to write.
        suffix: "png" or "jpg", with normalising undone, or "npy" for the loader's own values.
        advance: Called after each batch.

    Returns:
        The number of images written.

    Raises:
        RocalError: The folder is not empty, or a mask has ids that a PNG cannot hold.
        GraphError: No output is an image, or an output does not fit the file format.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RocalError(f"{folder} is not empty; export writes only to a new or empty folder")
    images = output_images(pipe)
    if pipe.graph.clip_length and suffix != "npy":
        raise GraphError(f"a .{suffix} file cannot hold a clip; export clips with the format npy")
    _check_formats(pipe, images, suffix)
    extractor = ImageExtractor(pipe, images.values())
    writer = _Writer(pipe, folder, suffix)
    graph = fitting_boxes(extractor.graph, pipe.source, probe(extractor.graph, pipe.source))
    session = Session(graph, pipe.source, pipe.settings._replace(device="cpu"), seed_is_chosen=True)
    name_endings = [f"_{_safe_name(title)}" if len(images) > 1 else "" for title in images]
    records: list[Record] = []
    with ThreadPoolExecutor(usable_cores()) as pool:
        for _ in range(epochs):
            for batch in session.begin():
                tasks = [
                    (int(batch.info.ids[row]), ending, annotated, extractor.fields(batch, row))
                    for row in np.flatnonzero(~batch.info.padded).tolist()
                    for ending, annotated in zip(name_endings, extractor.extract(batch, row), strict=True)
                ]
                written = [pool.submit(writer.write, len(records) + k, *task) for k, task in enumerate(tasks)]
                records += [future.result() for future in written]
                advance()
    writer.finish(records)
    return len(records)


class _Writer:
    """The writer of one export's files. `write` may be called from several threads."""

    def __init__(self, pipe: Pipeline, folder: Path, suffix: str) -> None:
        self._source = pipe.source
        images = (
            value for value in probe(pipe.graph, pipe.source).values() if isinstance(value, lowered.Image)
        )
        boxed = next((image for image in images if "instances" in image.annotations), None)
        self._annotations = boxed and instances_of(boxed).annotations
        self._folder = folder
        self._suffix = suffix
        self._class_folders = _class_folders(pipe.classes)
        self._used_folders: dict[str, int] = {}

    def write(
        self, number: int, sample: int, name_ending: str, annotated: AnnotatedImage, fields: Mapping[str, Any]
    ) -> Record:
        """Writes an image and any mask that it has, and returns its record for annotations.json.

        Args:
            number: The image's number in the export, which starts its file name.
            sample: The id of the sample that the image was made from.
            name_ending: The end of the file's stem, which tells a sample's several outputs apart.
            annotated: The image and its annotations.
            fields: The sample's other outputs. Those with several axes get files, and the rest go in the
                record.
        """
        key = self._source.key(sample)
        source_name = _safe_name(PurePosixPath(key).stem)
        stem = f"{self._class_folder(annotated.labels)}{number:06}_{source_name}{name_ending}"
        width, height = annotated.size
        record: Record = {
            "file_name": f"{stem}.{self._suffix}",
            "source": key,
            "width": width,
            "height": height,
        }
        array = annotated.image if self._suffix == "npy" else annotated.pixels()
        self._save(f"images/{record['file_name']}", array)
        if annotated.mask is not None:
            self._save_mask(f"masks/{stem}", annotated.mask)
        if annotated.corners is not None:
            self._save_rotated_boxes(f"labelTxt/{stem}.txt", annotated)
        if annotated.points is not None:
            record["points"] = annotated.points.tolist()
        for name, value in fields.items():
            is_picture = np.ndim(value) > 1 if isinstance(value, np.ndarray) else False
            written = self._save_mask(f"fields/{name}/{stem}", value) if is_picture else value
            record.setdefault("fields", {})[name] = written
        if annotated.boxes is not None:
            return record | {"objects": coco_objects(annotated)}
        return (
            record
            if self._source.is_annotated and not self._source.labelled
            else record | {"label": annotated.labels.tolist()}
        )

    def finish(self, records: list[Record]) -> None:
        """Writes annotations.json, and the file that gives readers the label of each class folder."""
        classes = self._source.classes
        index: Record = {"classes": classes, "images": records}
        if self._annotations:
            index = coco_file(records, classes, self._annotations)
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / "annotations.json").open("x", encoding="utf-8") as file:
            file.write(json.dumps(index, default=_plain))
        if self._used_folders:
            class_index = {"classes": classes, "folders": dict(sorted(self._used_folders.items()))}
            (self._folder / "images" / CLASSES_FILE).write_text(json.dumps(class_index), encoding="utf-8")

    def _class_folder(self, label: NDArray[Any]) -> str:
        """Returns the label's folder with a trailing slash, and records that the folder is used.

        The result is "" for an image without exactly one class, such as a mixed one.
        """
        if not self._source.labelled or label.ndim or label.dtype.kind not in "iu":
            return ""
        unnamed = f"_{int(label)}" if self._class_folders else f"{int(label)}"
        name = self._class_folders.get(int(label), unnamed)
        self._used_folders[name] = int(label)
        return f"{name}/"

    def _save_rotated_boxes(self, name: str, annotated: AnnotatedImage) -> None:
        """Writes an image's boxes as `readers.dota` reads them."""
        lines = (
            [*entry["corners"], class_name(entry["label"], self._source.classes), entry["iscrowd"]]
            for entry in coco_objects(replace(annotated, instance_masks=None))
        )
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.writelines(" ".join(map(str, line)) + "\n" for line in lines)

    def _save_mask(self, stem: str, mask: NDArray[Any]) -> str:
        """Writes a mask of whole numbers as a PNG, and any other array as a .npy. Returns the file's name."""
        is_png = mask.ndim == 2 and mask.dtype.kind in "iu" and mask.size and stem.startswith("masks/")
        self._save(name := stem + (".png" if is_png else ".npy"), _narrowed(mask) if is_png else mask)
        return name

    def _save(self, name: str, array: NDArray[Any]) -> None:
        """Writes an array to a new file, in the format that the name's suffix says."""
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            if path.suffix == ".npy":
                np.save(file, array)
            else:
                image = Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)
                image.save(file, quality=95, subsampling=0, compress_level=1)


def _check_formats(pipe: Pipeline, images: dict[str, str], suffix: str) -> None:
    """Raises GraphError if an output has a depth or a channel count that the file format cannot hold."""
    for title, name in images.items():
        format = pipe.format_of(name)
        assert format
        is_not_8_bit = (format.integer and format.dtype != "uint8") or not holds_pixels(format)
        if suffix in _CHANNEL_COUNTS and (is_not_8_bit or format.channels not in _CHANNEL_COUNTS[suffix]):
            raise GraphError(
                f"the output '{title}' is {format}, which a .{suffix} cannot hold; use --format npy"
            )


def _plain(value: Any) -> Any:
    """Returns what JSON holds in place of an array, or of any other object."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _safe_name(text: str) -> str:
    """Returns the text as a name of at most 50 characters that is safe in a path, on any system."""
    return re.sub(r"[^\w-]+", "_", text).strip("_")[:50] or "_"


def _class_folders(classes: Sequence[str]) -> dict[int, str]:
    """Returns each label's folder name, which is made from its class name.

    If the names would clash, or sort in another order than the labels, each starts with its label.
    """
    names = [*map(_safe_name, classes)]
    clash = max(Counter(map(str.casefold, names)).values(), default=0) > 1 or names != sorted(names)
    digits = len(str(len(names)))
    return {label: f"{label:0{digits}}_{name}" if clash else name for label, name in enumerate(names)}


def _narrowed(mask: NDArray[Any]) -> NDArray[Any]:
    """Returns the mask as uint8, or as uint16 if its ids need that, for a PNG."""
    if mask.min() < 0 or mask.max() >= 2**16:
        raise RocalError(f"a mask has ids from {mask.min()} to {mask.max()}, and a PNG holds 0 to 65535")
    return mask.astype(np.uint8 if mask.max() < 2**8 else np.uint16)
