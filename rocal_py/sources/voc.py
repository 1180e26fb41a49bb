"""Pascal VOC's layout: JPEGImages, Annotations, SegmentationClass, SegmentationObject and ImageSets."""

import codecs
import contextlib
import logging
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError, suggest, without_secrets
from rocal_py.sources.annotations import IGNORED, Annotations, Cutout, Objects, ObjectsBuilder, Size
from rocal_py.sources.classes import class_names, starts_with_background
from rocal_py.sources.color_maps import class_names_in, color_map_in, read_color_map, voc_colors
from rocal_py.sources.files import ListedSource
from rocal_py.sources.masks import MaskFiles
from rocal_py.sources.paired import Stems, stem_key
from rocal_py.sources.splits import ALL, split_of
from rocal_py.sources.storage import (
    PathLike,
    as_path,
    decode_text,
    entries,
    is_file,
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
_NAME = re.compile(rb"<name>\s*([^<]*?)\s*</name>")
_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["']([\w.-]+)""")


class VocSource(ListedSource):
    """Samples are those of `image_set`, or else every image that has what the task needs.

    Unless `strict`, an unusable XML file makes a bad sample, and not an error now.
    """

    def __init__(
        self,
        file_root: PathLike,
        task: Task = "detection",
        image_set: PathLike | None = None,
        classes: Sequence[str] | None = None,
        one_based: bool = True,
        color_map: Any = None,
        subset: str | None = None,
        strict: bool = True,
    ) -> None:
        layout = _Layout(locate_folder(file_root, "file_root"), subset)
        images, lead = layout.images(), layout.xml_files() if task == "detection" else layout.masks(task)
        if image_set:
            stems = _listed(layout.set_path(task, image_set), images, lead)
        else:
            stems = _annotated(images, lead, layout, is_chosen=image_set is not None)
        names, ids = class_names(classes), np.arange(len(stems))
        if task == "segmentation":
            colors = color_map_in(layout.root) if color_map is None else read_color_map(color_map)
            super().__init__(
                images.root, images.listing(stems), names or (colors and colors.names) or CLASSES
            )
            colors = colors.numbered_as(self.classes) if colors else voc_colors()
            masks = MaskFiles(lead.source(stems), self, colors, certain=color_map is not None)
            self.annotations = Annotations(ids, semantic_mask=masks.ids)
            return
        boxes = lead if task == "detection" else layout.xml_files()
        super().__init__(images.root, images.listing(stems), names or _classes_of(boxes, layout.root))
        boxes.require(images, stems)
        objects, sizes, faults = _read_objects([boxes.path(stem) for stem in stems], self.classes, one_based)
        cutouts = _Instances(lead.source(stems), self, objects).cutouts if task == "instances" else None
        shift = int(not starts_with_background(self.classes))
        annotations = Annotations(ids, objects, sizes, cutouts=cutouts, background_shift=shift, faults=faults)
        self._annotate(annotations, strict)


class _Layout:
    """Where a data set has its files. Labelling tools name the folders otherwise, or make none."""

    def __init__(self, root: str, subset: str | None) -> None:
        self.root = root
        self._folders = {name.lower(): join(root, name) for name in entries(root)[0]}
        self._images = self._folders.get("jpegimages") or self._folders.get("images") or root
        self.has_subset = bool(subset)
        self._subset = subset or (ALL if "imagesets" in self._folders else None)  # whose lists choose

    def images(self) -> Stems:
        return Stems(self._images, "image", subset=self._subset)

    def xml_files(self) -> Stems:
        folder = self._folders.get("annotations", self._images)
        return Stems(folder, "XML file", patterns=["*.xml"], subset=self._subset)

    def masks(self, task: Task) -> Stems:
        name = "SegmentationClass" if task == "segmentation" else "SegmentationObject"
        return Stems(self._folders.get(name.lower(), join(self.root, name)), "mask", subset=self._subset)

    def annotated_stems(self) -> set[str]:
        """Of the images that have an annotation for any task."""
        stems: set[str] = set()
        for files in self.xml_files, lambda: self.masks("segmentation"), lambda: self.masks("instances"):
            with contextlib.suppress(SourceError):
                stems.update(files().names)
        return stems

    def set_path(self, task: Task, image_set: PathLike) -> str:
        name = os.fspath(image_set)
        if name.lower().endswith(".txt") or os.path.dirname(name):
            return locate(name)
        sets = self._folders.get("imagesets", join(self.root, "ImageSets"))
        usual = join(sets, "Main" if task == "detection" else "Segmentation")
        paths = [join(folder, f"{name}.txt") for folder in (usual, sets, self.root)]
        return next(filter(is_file, paths), paths[0])

    def split_lists(self) -> list[str]:
        """The names of the image sets that are splits. VOC also has a list for each class and split."""
        folders = [self.root]
        if sets := self._folders.get("imagesets"):
            folders += [sets, *(join(sets, folder) for folder in entries(sets)[0])]
        files = (name for folder in folders for name in entries(folder)[1] if name.lower().endswith(".txt"))
        return sorted({name[:-4] for name in files if split_of(name)}, key=lambda name: (len(name), name))[:4]


def _classes_of(boxes: Stems, root: str) -> tuple[str, ...]:
    """VOC's own, unless the objects of any image set have others that a labelmap lists."""
    listed = class_names_in(root)
    others = {name.encode() for name in listed if name.lower() not in CLASSES}
    files = read_files([*map(boxes.path, boxes.names)]) if others else ()
    return listed if any(others.intersection(_NAME.findall(data)) for data in files) else CLASSES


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


def _annotated(images: Stems, lead: Stems, layout: _Layout, is_chosen: bool) -> list[str]:
    """`is_chosen` says that the user asked for these. VOC itself has masks for only a sixth of its images."""
    every = 'give `image_set: ""` to use every annotated image'
    if not is_chosen and not layout.has_subset and (sets := layout.split_lists()):
        raise SourceError(f"the data set has splits; name one as `image_set` ({', '.join(sets)}), or {every}")
    images.require(lead)
    if left_out := [stem for stem in images.names if stem not in lead.names]:
        lacking = f"{len(left_out):,} image(s) with no {lead.kind}, such as {images.path(left_out[0])}"
        if not is_chosen and 2 * len({*left_out} - layout.annotated_stems()) > len(images.names):
            raise SourceError(f"most of the data set is {lacking}; add those files, or {every}")
        logging.getLogger("rocal_py").warning("rocal_py: left out %s", without_secrets(lacking))
    return list(lead.names)


def _read_objects(
    paths: list[str], classes: tuple[str, ...], one_based: bool
) -> tuple[Objects, NDArray[np.int32], dict[int, str]]:
    """The objects, the stated sizes, and the samples' faults."""
    builder, sizes, faults = ObjectsBuilder(), np.zeros((len(paths), 2), np.int32), {}
    # The exact spelling comes last, so that it wins where two classes differ only in case.
    label_of = {spell(name): label for spell in (str.lower, str) for label, name in enumerate(classes)}
    for sample, data in enumerate(read_files(paths)):
        try:
            sizes[sample] = _parse(data, builder, label_of, one_based)
        except (ElementTree.ParseError, ValueError, LookupError, OverflowError) as error:
            faults[sample] = f"{paths[sample]}: {error}"
            builder.discard_sample()
        builder.end_sample()
    objects = builder.build()
    return objects, sizes, faults | objects.faults(paths.__getitem__)


def _parse(data: bytes, builder: ObjectsBuilder, label_of: dict[str, int], one_based: bool) -> Size:
    """Adds one file's objects, and gives the size that it states."""
    data = data.removeprefix(codecs.BOM_UTF8).lstrip()
    declared = _ENCODING.match(data)  # the parser itself knows no encoding of several bytes but Unicode's
    top = ElementTree.fromstring(data.decode(declared[1].decode()) if declared else data)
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
        super().__init__(masks, images, voc_colors())
        self._counts = objects.counts

    def cutouts(self, sample: int, size: Size) -> Iterator[Cutout]:
        from scipy.ndimage import find_objects  # slow to import

        ids, count = self.ids(sample, size), self._counts[sample]
        if (last := ids.max(where=ids != IGNORED, initial=0)) > count:
            name = self._masks.name(sample)
            raise SourceError(f"{name} has an object {last}, but its XML file lists {count}")
        for number, window in enumerate(find_objects(ids, count) if count else (), start=1):
            rows, columns = window or (slice(0, 0), slice(0, 0))
            yield Cutout((ids[rows, columns] == number).view(np.uint8), columns.start, rows.start)
