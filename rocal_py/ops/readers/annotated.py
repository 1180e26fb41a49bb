"""Readers of data sets with boxes, masks or keypoints, which then follow the image through every op.

`classes` lists the class names in the order of their labels, and `subset` is as in `readers.file`. An
unusable annotation makes its image a bad sample; with the default `on_error`, most are raised as the data set
is opened.
"""

from dataclasses import replace
from typing import Annotated, Any

from rocal_py.arguments import ScalarOrList
from rocal_py.lowering.chunk import STRICT, Strict
from rocal_py.ops.declare import op
from rocal_py.ops.readers.files import Classes, Subset
from rocal_py.sources.base import Source
from rocal_py.sources.dota import DotaSource
from rocal_py.sources.paired import FieldFolder, PairedSource
from rocal_py.sources.voc import Task, VocSource
from rocal_py.sources.yolo import YoloSource

_BOXES = ("boxes", "labels")


@op("readers.coco", role="reader", side_outputs=_BOXES)
def coco(
    *,
    annotations_file: str = "",
    file_root: str = "",
    masks: bool = False,
    polygon_masks: bool = False,
    pixelwise_masks: bool = False,
    keypoints: bool = False,
    avoid_class_remapping: bool = False,
    skip_empty: bool = False,
    ltrb: bool = True,
    ratio: bool = False,
    classes: Classes = None,
    flip_pairs: Any = "named",
    strict: Strict = STRICT,
) -> Source:
    """Reads the images in `file_root` that the COCO file `annotations_file` lists, with their boxes.

    `masks` and `keypoints` read those too. `polygon_masks` and `pixelwise_masks` are rocAL's other names for
    `masks`. `skip_empty` leaves out images with no objects.

    Labels count the categories from 1, unless `avoid_class_remapping` keeps their ids. Boxes are x1, y1, x2,
    y2 in pixels. They are x, y, width, height if `ltrb` is off, and in fractions of the image if `ratio` is
    on.

    `flip_pairs` lists the keypoints that trade places in a mirror, as in `[[1, 2], [3, 4]]`. The default,
    `named`, pairs those whose names say left and right.
    """
    from rocal_py.sources.coco import CocoSource

    source = CocoSource(
        annotations_file,
        file_root,
        masks=masks or polygon_masks or pixelwise_masks,
        keypoints=keypoints,
        remap=not avoid_class_remapping,
        skip_empty=skip_empty,
        classes=classes,
        flip_pairs=None if flip_pairs == "named" else flip_pairs,
        strict=strict,
    )
    assert source.annotations
    source.annotations = replace(
        source.annotations, box_format="xyxy" if ltrb else "xywh", normalized_boxes=ratio
    )
    return source


@op("readers.voc", role="reader", has_boxes=lambda given: str(given.get("task")).lower() != "segmentation")
def voc(
    *,
    file_root: str,
    task: Task = "detection",
    image_set: str | None = None,
    classes: Classes = None,
    one_based: bool = True,
    color_map: Any = None,
    subset: Subset = None,
    strict: Strict = STRICT,
) -> Source:
    """Reads a Pascal VOC folder, with its boxes or masks.

    The `task` `detection` gives boxes, `segmentation` class masks, and `instances` boxes with a mask for
    each. `image_set` is the name of a list of images, such as `train`, or the path of a text file of stems
    (file names without their extensions).

    VOC counts pixels from 1; turn `one_based` off for a tool that counts from 0. `color_map` is as in
    `readers.paired`.
    """
    return VocSource(file_root, task, image_set, classes, one_based, color_map, subset, strict=strict)


@op("readers.yolo", role="reader", side_outputs=_BOXES)
def yolo(
    *,
    file_root: str,
    label_root: str | None = None,
    dataset_file: str | None = None,
    classes: Classes = None,
    masks: bool = False,
    rotated: bool | None = None,
    flip_pairs: Any = None,
    subset: Subset = None,
    strict: Strict = STRICT,
) -> Source:
    """Reads images that have a YOLO text file each, with their boxes.

    The text files are in `label_root`: by default `file_root`, with its last `images` replaced by `labels`.
    `dataset_file` is the data.yaml that names the classes and keypoints. With `masks`, lines that hold
    polygons are drawn as masks. `flip_pairs` lists the keypoints that trade places in a mirror, in place of
    the file's `flip_idx`.

    With `rotated`, a line holds the four corners of a rotated box, as in YOLO OBB. Such a line could also be
    a polygon, so a data set that has only those must say which they are.
    """
    return YoloSource(
        file_root,
        label_root,
        dataset_file,
        classes,
        masks,
        rotated=rotated,
        flip_pairs=flip_pairs,
        subset=subset,
        strict=strict,
    )


@op("readers.dota", role="reader", side_outputs=_BOXES)
def dota(
    *,
    file_root: str,
    label_root: str | None = None,
    classes: Classes = None,
    subset: Subset = None,
    strict: Strict = STRICT,
) -> Source:
    """Reads images that have a text file in DOTA's format each, with their rotated boxes as four corners.

    The text files are in `label_root`: by default `file_root`, with its last `images` replaced by `labelTxt`.
    The classes are DOTA's own unless the files name others. Difficult objects have the `crowd` flag.
    """
    return DotaSource(file_root, label_root, classes, subset, strict)


@op("readers.paired", role="reader")
def paired(
    *,
    file_root: str,
    mask_root: str | None = None,
    paired_roots: Annotated[tuple[str, ...], ScalarOrList] = (),
    image_suffix: str = "",
    mask_suffix: str = "",
    paired_suffixes: Annotated[tuple[str, ...], ScalarOrList] = (),
    classes: Classes = None,
    color_map: Any = None,
    subset: Subset = None,
    fields: dict[str, FieldFolder] | None = None,
) -> Source:
    """Reads images with their masks, further images, depth or optical flow, from parallel folders.

    The class masks are in `mask_root`. `fields` gives the folder of each other field, as in `{depth: PATH}`,
    or more, as in `{right: {root: PATH, kind: image, suffix: _r}}`. A field's kind is `image`, unless it says
    or is named `mask`, `depth` or `flow`. Images in `paired_roots` keep their stored values; see `paired`.

    Files are matched by their stems: their paths below those folders, without the extension. A file with no
    partner is an error. A suffix is the end of a stem that only one kind of file has, such as `_mask` in
    `7_mask.png`.

    For masks in colour, `color_map` lists each class's red, green and blue, or is a text file of those and
    the names.
    """
    return PairedSource(
        file_root,
        mask_root,
        paired_roots,
        fields=fields or {},
        image_suffix=image_suffix,
        mask_suffix=mask_suffix,
        paired_suffixes=paired_suffixes,
        classes=classes or (),
        color_map=color_map,
        subset=subset,
    )
