"""The source behind `readers.voc`: a data set in Pascal VOC's layout.

Its folders are JPEGImages, Annotations (an XML file of boxes for each image), SegmentationClass and
SegmentationObject (masks), and ImageSets (lists of stems). A stem is a file's name without its extension.
"""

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
from rocal_py.sources.paired import FilesByStem, stem_key
from rocal_py.sources.splits import ALL, split_words
from rocal_py.sources.storage import (
    PathLike,
    as_path,
    decode_text,
    entries,
    existing_folder,
    is_file,
    join,
    locate,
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
    """A Pascal VOC data set, with boxes, class masks, or boxes and a mask for each.

    Args:
        file_root: The folder that holds VOC's folders.
        task: Which annotations to read.
        image_set: The name or path of a list of the samples' stems. Without a list, every image that has what
            the task needs is a sample. "" asks for that even if the data set has splits.
        classes: The name of each label. By default they are VOC's, or those of a labelmap.txt.
        one_based: Whether the XML files count pixels from 1.
        color_map: The colours of class masks; see `read_color_map`.
        subset: Chooses among folders of splits.
        strict: Whether an unusable XML file is an error now. If not, its image is a bad sample.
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
        layout = _FolderLayout(existing_folder(file_root, "file_root"), subset)
        images = layout.images()
        task_files = layout.xml_files() if task == "detection" else layout.masks(task)
        if image_set:
            stems = _stems_in_image_set(layout.image_set_path(task, image_set), images, task_files)
        else:
            stems = _stems_with_task_files(images, task_files, layout, all_requested=image_set is not None)
        names = class_names(classes)
        ids = np.arange(len(stems))
        if task == "segmentation":
            colors = color_map_in(layout.root) if color_map is None else read_color_map(color_map)
            super().__init__(
                images.root, images.listing(stems), names or (colors and colors.names) or CLASSES
            )
            colors = colors.numbered_as(self.classes) if colors else voc_colors()
            masks = MaskFiles(task_files.source(stems), self, colors, always_colors=color_map is not None)
            self.annotations = Annotations(
                ids,
                semantic_mask=masks.ids,
                semantic_masks_in_bulk=masks.ids_in_bulk,
                mask_padding=masks.padding,
            )
            return
        xml_stems = task_files if task == "detection" else layout.xml_files()
        super().__init__(images.root, images.listing(stems), names or _classes_of(xml_stems, layout.root))
        xml_stems.require(images, stems)
        objects, sizes, faults = _read_objects(
            [xml_stems.path(stem) for stem in stems], self.classes, one_based
        )
        cutouts = (
            _InstanceMasks(task_files.source(stems), self, objects).cutouts if task == "instances" else None
        )
        shift = int(not starts_with_background(self.classes))
        annotations = Annotations(ids, objects, sizes, cutouts=cutouts, background_shift=shift, faults=faults)
        self._set_annotations(annotations, strict)


class _FolderLayout:
    """The folders in which a data set has its files. Labelling tools rename VOC's folders, or make none."""

    def __init__(self, root: str, subset: str | None) -> None:
        self.root = root
        self._folders = {name.lower(): join(root, name) for name in entries(root)[0]}
        self._images = self._folders.get("jpegimages") or self._folders.get("images") or root
        self.has_subset = bool(subset)
        # If there are image sets, their lists choose the split, so the files of all splits are listed.
        self._subset = subset or (ALL if "imagesets" in self._folders else None)

    def images(self) -> FilesByStem:
        """Lists the images."""
        return FilesByStem(self._images, "image", subset=self._subset)

    def xml_files(self) -> FilesByStem:
        """Lists the XML files, which lie beside the images if there is no Annotations folder."""
        folder = self._folders.get("annotations", self._images)
        return FilesByStem(folder, "XML file", patterns=["*.xml"], subset=self._subset)

    def masks(self, task: Task) -> FilesByStem:
        """Lists the class masks for the task `segmentation`, or else the object masks."""
        name = "SegmentationClass" if task == "segmentation" else "SegmentationObject"
        return FilesByStem(
            self._folders.get(name.lower(), join(self.root, name)), "mask", subset=self._subset
        )

    def annotated_stems(self) -> set[str]:
        """Returns the stems of the images that have an annotation for any task."""
        stems: set[str] = set()
        for files in self.xml_files, lambda: self.masks("segmentation"), lambda: self.masks("instances"):
            with contextlib.suppress(SourceError):
                stems.update(files().names)
        return stems

    def image_set_path(self, task: Task, image_set: PathLike) -> str:
        """Returns the path of an image set's list. A name that is not found gives VOC's usual path for it."""
        name = os.fspath(image_set)
        if name.lower().endswith(".txt") or os.path.dirname(name):
            return locate(name)
        sets = self._folders.get("imagesets", join(self.root, "ImageSets"))
        usual = join(sets, "Main" if task == "detection" else "Segmentation")
        paths = [join(folder, f"{name}.txt") for folder in (usual, sets, self.root)]
        return next(filter(is_file, paths), paths[0])

    def split_names(self) -> list[str]:
        """Returns the four shortest names of image sets that name a split, to suggest in a message.

        Short names come first because VOC also has a list for each class and split, such as `cat_train`.
        """
        folders = [self.root]
        if sets := self._folders.get("imagesets"):
            folders += [sets, *(join(sets, folder) for folder in entries(sets)[0])]
        files = (name for folder in folders for name in entries(folder)[1] if name.lower().endswith(".txt"))
        return sorted({name[:-4] for name in files if split_words(name)}, key=lambda name: (len(name), name))[
            :4
        ]


def _classes_of(xml_stems: FilesByStem, root: str) -> tuple[str, ...]:
    """Returns VOC's classes, or those of labelmap.txt if an object has a class that only that file lists.

    The objects of all image sets count, so that every split gets the same classes.
    """
    listed = class_names_in(root)
    non_voc = {name.encode() for name in listed if name.lower() not in CLASSES}
    files = read_files([*map(xml_stems.path, xml_stems.names)]) if non_voc else ()
    return listed if any(non_voc.intersection(_NAME.findall(data)) for data in files) else CLASSES


def _stems_in_image_set(path: str, images: FilesByStem, task_files: FilesByStem) -> list[str]:
    """Returns the stems that an image set lists, each of which must have an image and a file for the task."""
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
    task_files.require(images, stems)
    return stems


def _stems_with_task_files(
    images: FilesByStem, task_files: FilesByStem, layout: _FolderLayout, all_requested: bool
) -> list[str]:
    """Returns the stems of all images that have a file for the task, and warns of the other images.

    Args:
        images: The data set's images.
        task_files: The XML files or masks that the task needs.
        layout: The data set's folders.
        all_requested: Whether the user asked for every annotated image, with `image_set: ""`.

    Raises:
        SourceError: A file has no image. Unless `all_requested`, also if the data set has splits and none was
            chosen, or if most images have no annotation for any task. Lacking one for this task is no error,
            since VOC itself has masks for only a sixth of its images.
    """
    advice = 'give `image_set: ""` to use every annotated image'
    if not all_requested and not layout.has_subset and (sets := layout.split_names()):
        raise SourceError(
            f"the data set has splits; name one as `image_set` ({', '.join(sets)}), or {advice}"
        )
    images.require(task_files)
    if left_out := [stem for stem in images.names if stem not in task_files.names]:
        lacking = f"{len(left_out):,} image(s) with no {task_files.kind}, such as {images.path(left_out[0])}"
        if not all_requested and 2 * len({*left_out} - layout.annotated_stems()) > len(images.names):
            raise SourceError(f"most of the data set is {lacking}; add those files, or {advice}")
        logging.getLogger("rocal_py").warning("rocal_py: left out %s", without_secrets(lacking))
    return list(task_files.names)


def _read_objects(
    paths: list[str], classes: tuple[str, ...], one_based: bool
) -> tuple[Objects, NDArray[np.int32], dict[int, str]]:
    """Parses each sample's XML file.

    Returns:
        The objects, each sample's stated (height, width), and a message for each unusable sample by its id.
    """
    builder = ObjectsBuilder()
    sizes = np.zeros((len(paths), 2), np.int32)
    faults = {}
    # The exact spelling comes last, so that it wins where two classes differ only in case.
    label_of = {spell(name): label for spell in (str.lower, str) for label, name in enumerate(classes)}
    for sample, data in enumerate(read_files(paths)):
        try:
            sizes[sample] = _parse_xml(data, builder, label_of, one_based)
        except (ElementTree.ParseError, ValueError, LookupError, OverflowError) as error:
            faults[sample] = f"{paths[sample]}: {error}"
            builder.discard_sample()
        builder.end_sample()
    objects = builder.build()
    return objects, sizes, faults | objects.faults(paths.__getitem__)


def _parse_xml(data: bytes, builder: ObjectsBuilder, label_of: dict[str, int], one_based: bool) -> Size:
    """Adds an XML file's objects to the builder, and returns the size that the file states, or zeros."""
    data = data.removeprefix(codecs.BOM_UTF8).lstrip()
    # ElementTree knows no multi-byte encodings except Unicode's, so the text is decoded here.
    declared = _ENCODING.match(data)
    root = ElementTree.fromstring(data.decode(declared[1].decode()) if declared else data)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()  # without its namespace
    if root.tag != "annotation":
        raise ValueError(f"it should start with <annotation>, not <{root.tag}>")
    for entry in root.findall("object"):
        name = entry.findtext("name", "").strip()
        label = label_of.get(name, label_of.get(name.lower()))
        if label is None:
            raise ValueError(f"the class '{name}' is not in `classes`{suggest(name, label_of)}")
        x1, y1, x2, y2 = (_number(entry, f"bndbox/{corner}") for corner in ("xmin", "ymin", "xmax", "ymax"))
        difficult = entry.findtext("difficult", "").strip().lower() in ("1", "true")
        builder.add((x1 - one_based, y1 - one_based, x2, y2), label, difficult)
    return int(_number(root, "size/height", "0")), int(_number(root, "size/width", "0"))


def _number(element: ElementTree.Element, path: str, default: str = "") -> float:
    """Returns the number in a child element, or in `default` if the child is missing or empty."""
    text = element.findtext(path, "").strip() or default
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"<{path}> should be a number, not {text[:40]!r}") from None


class _InstanceMasks(MaskFiles):
    """The object masks in SegmentationObject, where id k marks the k-th object of the XML file."""

    def __init__(self, masks: ListedSource, images: ListedSource, objects: Objects) -> None:
        super().__init__(masks, images, voc_colors())
        self._counts = objects.counts

    def cutouts(self, sample: int, size: Size) -> Iterator[Cutout]:
        """Yields the mask of each object of a sample. An object that has no pixels gets an empty mask.

        Raises:
            SourceError: The mask has an id for which the XML file has no object.
        """
        from scipy.ndimage import find_objects  # slow to import

        ids = self.ids(sample, size)
        count = self._counts[sample]
        if (last := ids.max(where=ids != IGNORED, initial=0)) > count:
            name = self._masks.name(sample)
            raise SourceError(f"{name} has an object {last}, but its XML file lists {count}")
        for number, window in enumerate(find_objects(ids, count) if count else (), start=1):
            rows, columns = window or (slice(0, 0), slice(0, 0))
            yield Cutout((ids[rows, columns] == number).view(np.uint8), columns.start, rows.start)
