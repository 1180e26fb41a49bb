"""Pascal VOC's layout: JPEGImages, Annotations, SegmentationClass, SegmentationObject and ImageSets."""

import codecs
import logging
import os
from collections.abc import Sequence
from typing import Literal
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError, suggest
from rocal_py.sources.annotations import IGNORED, Annotations, Objects, ObjectsBuilder, Size
from rocal_py.sources.files import ListedSource
from rocal_py.sources.listing import class_names
from rocal_py.sources.masks import MaskFiles
from rocal_py.sources.paired import Stems, stem_key
from rocal_py.sources.storage import (
    PathLike,
    as_path,
    decode_text,
    join,
    locate,
    locate_folder,
    read_file,
    read_files,
)

Task = Literal["detection", "segmentation", "instances"]
CLASSES = (
    *("background", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus"),
    *("car", "cat", "chair", "cow", "diningtable", "dog", "horse"),
    *("motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor"),
)


class VocSource(ListedSource):
    """Samples are those of `image_set`, or else every image that has what the task needs."""

    def __init__(
        self,
        file_root: PathLike,
        task: Task = "detection",
        image_set: PathLike | None = None,
        classes: Sequence[str] | None = None,
        one_based: bool = True,
    ) -> None:
        root = locate_folder(file_root, "file_root")
        images = Stems(join(root, "JPEGImages"), "image")
        if task == "detection":
            lead = _xml_files(root)
        else:
            folder = "SegmentationClass" if task == "segmentation" else "SegmentationObject"
            lead = Stems(join(root, folder), "mask")
        if image_set:
            stems = _listed(_set_path(root, task, image_set), images, lead)
        else:
            stems = _annotated(images, lead)
        names = CLASSES if classes is None else class_names(classes)
        super().__init__(images.root, images.listing(stems), names)
        ids = np.arange(len(stems))
        if task == "segmentation":
            self.annotations = Annotations(ids, semantic_mask=MaskFiles(lead.source(stems), self).ids)
            return
        boxes = lead if task == "detection" else _xml_files(root)
        boxes.require(images, stems)
        objects, sizes = _read_objects([boxes.path(stem) for stem in stems], self.classes, one_based)
        masks = _Instances(lead.source(stems), self, objects).instances if task == "instances" else None
        self.annotations = Annotations(ids, objects, sizes, instance_masks=masks)


def _xml_files(root: str) -> Stems:
    return Stems(join(root, "Annotations"), "XML file", patterns=["*.xml"])


def _set_path(root: str, task: Task, image_set: PathLike) -> str:
    name = os.fspath(image_set)
    if name.lower().endswith(".txt") or os.path.dirname(name):
        return locate(name)
    return join(root, f"ImageSets/{'Main' if task == 'detection' else 'Segmentation'}/{name}.txt")


def _listed(path: str, images: Stems, lead: Stems) -> list[str]:
    try:
        data = read_file(path)
    except SourceError as error:
        raise type(error)(f'{error}; to use every annotated image, give `image_set: ""`') from error
    stems = []
    for number, line in enumerate(decode_text(data, path).splitlines(), start=1):
        if stem := stem_key(as_path(line.strip())):
            stem = stem if stem in images.names else os.path.splitext(stem)[0]
            if stem not in images.names:
                raise SourceError(f"{path}, line {number}: {images.root} has no image {line.strip()[:200]!r}")
            stems.append(stem)
    if not stems:
        raise SourceError(f"{path} lists no images")
    lead.require(images, stems)
    return stems


def _annotated(images: Stems, lead: Stems) -> list[str]:
    """VOC itself has masks for only a sixth of its images, so an image without one is no error."""
    images.require(lead)
    if left_out := [stem for stem in images.names if stem not in lead.names]:
        logging.getLogger("rocal_py").warning(
            "rocal_py: left out %d image(s) with no %s, such as %s",
            len(left_out),
            lead.kind,
            images.path(left_out[0]),
        )
    return list(lead.names)


def _read_objects(
    paths: list[str], classes: tuple[str, ...], one_based: bool
) -> tuple[Objects, NDArray[np.int32]]:
    builder, sizes = ObjectsBuilder(), np.zeros((len(paths), 2), np.int32)
    # The exact spelling comes last, so that it wins where two classes differ only in case.
    label_of = {spell(name): label for spell in (str.lower, str) for label, name in enumerate(classes)}
    for sample, data in enumerate(read_files(paths)):
        try:
            sizes[sample] = _parse(data, builder, label_of, one_based)
        except (ElementTree.ParseError, ValueError, LookupError, OverflowError) as error:
            raise SourceError(f"{paths[sample]}: {error}") from error
    objects = builder.build()
    objects.check(paths.__getitem__)
    return objects, sizes


def _parse(data: bytes, builder: ObjectsBuilder, label_of: dict[str, int], one_based: bool) -> Size:
    """Adds one file's objects, and gives the size that it states."""
    top = ElementTree.fromstring(data.removeprefix(codecs.BOM_UTF8).lstrip())
    for element in top.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if top.tag != "annotation":
        raise ValueError(f"it should start with <annotation>, not <{top.tag}>")
    for entry in top.findall("object"):
        name = entry.findtext("name", "").strip()
        label = label_of.get(name, label_of.get(name.lower()))
        if label is None:
            raise ValueError(f"the class '{name}' is not in `classes`{suggest(name, label_of)}")
        x1, y1, x2, y2 = (_number(entry, f"bndbox/{corner}") for corner in ("xmin", "ymin", "xmax", "ymax"))
        difficult = entry.findtext("difficult", "").strip().lower() in ("1", "true")
        builder.add((x1 - one_based, y1 - one_based, x2, y2), label, difficult)
    builder.end_sample()
    return int(_number(top, "size/height", "0")), int(_number(top, "size/width", "0"))


def _number(element: ElementTree.Element, path: str, default: str = "") -> float:
    text = element.findtext(path, "").strip() or default
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"<{path}> should be a number, not {text[:40]!r}") from None


class _Instances(MaskFiles):
    """Id k in SegmentationObject is the k-th object of the XML file."""

    def __init__(self, masks: ListedSource, images: ListedSource, objects: Objects) -> None:
        super().__init__(masks, images)
        self._counts = objects.counts

    def instances(self, sample: int, size: Size) -> NDArray[np.uint8]:
        ids, count = self.ids(sample, size), self._counts[sample]
        if (last := ids.max(where=ids != IGNORED, initial=0)) > count:
            name = self._masks.name(sample)
            raise SourceError(f"{name} has an object {last}, but its XML file lists {count}")
        numbers = np.arange(1, count + 1, dtype=ids.dtype)
        masks: NDArray[np.bool_] = ids == numbers[:, None, None]
        return masks.view(np.uint8)
