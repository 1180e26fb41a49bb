"""Several data sets as one, with their classes merged by name."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.sources.annotations import Annotations, Cutout, Integers, Objects, Size, offsets_of
from rocal_py.sources.classes import check_labels_have_names, remap_labels, starts_with_background
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.fields import Field, InstanceMaskField, MaskField, annotation_fields
from rocal_py.sources.image_sizes import image_sizes
from rocal_py.sources.joined import JoinedFiles
from rocal_py.sources.joined_fields import check_alike, joined_field, mask_padding
from rocal_py.sources.keypoints import UNKNOWN

_BACKGROUND = "background"


class MixedSource(JoinedFiles):
    """The source of `readers.mix`. It has the fields that all of its parts have.

    Args:
        parts: The data sets.
        weights: Each part's share of an epoch, to any scale. None lets every sample come once.
        classes: The merged class names. By default they are the first part's, and then each new one.

    Raises:
        SourceError: The parts' labels or annotations cannot be merged.
    """

    def __init__(
        self, parts: Sequence[EncodedSource], weights: Sequence[float] | None, classes: tuple[str, ...] = ()
    ) -> None:
        super().__init__(parts)
        self.weights = tuple(weights) if weights else None
        stated = [part.annotations for part in parts if part.annotations]
        check_alike("has annotations", [bool(part.annotations) for part in parts])
        self._classes = _Classes(parts, classes)
        self.classes = self._classes.names
        if stated:
            self.annotations = self._joined_annotations(stated)
        elif any(part.labelled for part in parts):
            self.labelled = True
            self.labels = np.concatenate([self._classes.labels(*pair) for pair in enumerate(self._labels())])
        if any(part.selected is not None for part in parts):
            chosen = (np.arange(len(part)) if part.selected is None else part.selected for part in parts)
            self.selected = np.concatenate([*map(np.add, chosen, self.first_ids)])

    def digest(self) -> str:
        """Returns a hash of the parts, and of how their classes are numbered."""
        return xxhash.xxh3_128_hexdigest(ascii((super().digest(), self.classes)).encode())

    def _own_fields(self) -> dict[str, Field]:
        fields = super()._own_fields()
        taken = {"image", "labels", *(annotation_fields(self.annotations) if self.annotations else ())}
        for name in self.parts[0].fields:
            if name not in taken and all(name in part.fields for part in self.parts):
                fields[name] = joined_field(self, name)
        return fields

    def _labels(self) -> list[Integers]:
        labels = [part.labels for part in self.parts]
        check_alike("has the kind of label", [(one.dtype.name, *one.shape[1:]) for one in labels])
        return labels

    def _joined_annotations(self, stated: Sequence[Annotations]) -> Annotations:
        image_ids = np.concatenate([one.image_ids for one in stated])
        unstated = np.zeros((len(self), 2), np.int32)
        sizes = [unstated[: len(one.image_ids)] if one.sizes is None else one.sizes for one in stated]
        joined = Annotations(
            image_ids if len(np.unique(image_ids)) == len(self) else np.arange(len(self)),
            sizes=np.concatenate(sizes),
            background_shift=self._classes.shift,
            faults={
                first + sample: fault
                for first, one in zip(self.first_ids, stated, strict=False)
                for sample, fault in one.faults.items()
            },
        )
        if all(one.objects for one in stated):
            joined = self._with_objects(joined, stated)
        if all(one.semantic_mask for one in stated):
            padding = functools.partial(mask_padding, [one.mask_padding for one in stated])
            joined = replace(joined, semantic_mask=self._semantic_mask, mask_padding=padding)
        if any(one.objects or one.semantic_mask for one in stated) and not (
            joined.objects or joined.semantic_mask
        ):
            raise SourceError("the readers cannot be mixed: neither boxes nor masks are given by all of them")
        return joined

    def _with_objects(self, joined: Annotations, stated: Sequence[Annotations]) -> Annotations:
        check_alike("has the box format", [(one.box_format, one.normalized_boxes) for one in stated])
        tables = [one.objects for one in stated if one.objects]
        if len({table.fractional for table in tables}) > 1:
            tables = [self._in_pixels(number, table, joined) for number, table in enumerate(tables)]
        points = [table.keypoints for table in tables if table.keypoints is not None]
        has_points = len(points) == len(tables)
        if has_points:
            check_alike("has the number of keypoints", [one.shape[1] for one in points])
            if all(one.keypoint_names for one in stated):
                check_alike("has the keypoints", [one.keypoint_names for one in stated])
        areas = [np.full(len(one.boxes), np.nan) if one.areas is None else one.areas for one in tables]
        corners = [table.corners for table in tables if table.corners is not None]  # all or none, by format
        objects = Objects(
            offsets_of(np.concatenate([table.counts for table in tables])),
            np.concatenate([table.boxes for table in tables]),
            np.concatenate([self._classes.labels(number, one.labels) for number, one in enumerate(tables)]),
            np.concatenate([table.crowd for table in tables]),
            np.concatenate(points) if has_points else None,
            tables[0].fractional,
            np.concatenate(areas, dtype=np.float32),
            np.concatenate(corners) if corners else None,
        )
        return replace(
            joined,
            objects=objects,
            cutouts=self._cutouts if all(one.cutouts for one in stated) else None,
            keypoint_names=max((one.keypoint_names for one in stated), key=len) if has_points else (),
            keypoint_flips=self._keypoint_flips(stated, objects) if has_points else None,
            box_format=stated[0].box_format,
            normalized_boxes=stated[0].normalized_boxes,
        )

    def _in_pixels(self, number: int, table: Objects, joined: Annotations) -> Objects:
        """Returns a part's objects in pixels. The sizes that this assumes are stated, and so get checked."""
        if not table.fractional:
            return table
        assert joined.sizes is not None
        part = self.parts[number]
        sizes = image_sizes(part, np.arange(len(part)))
        joined.sizes[self.first_ids[number] : self.first_ids[number + 1]] = sizes
        scale = np.repeat(sizes[:, ::-1], table.counts, axis=0).astype(np.float32)
        keypoints = None if table.keypoints is None else table.keypoints.copy()
        if keypoints is not None:
            keypoints[..., :2] *= scale[:, None]
        boxes = table.boxes * np.tile(scale, 2)
        corners = None if table.corners is None else table.corners * scale[:, None]
        return replace(table, boxes=boxes, keypoints=keypoints, corners=corners, fractional=False)

    def _keypoint_flips(self, stated: Sequence[Annotations], objects: Objects) -> Integers:
        """Returns each merged class's pairing of keypoints, where all parts that have the class agree."""
        assert objects.keypoints is not None
        unknown = (UNKNOWN,) * objects.keypoints.shape[1]
        found: dict[int, tuple[int, ...]] = {}
        for number, one in enumerate(stated):
            assert one.objects
            own = np.unique(one.objects.labels)
            for label, merged in zip(own.tolist(), self._classes.labels(number, own).tolist(), strict=True):
                flips = unknown if one.keypoint_flips is None else tuple(one.keypoint_flips[label].tolist())
                found[merged] = flips if found.get(merged, flips) == flips else unknown
        return np.array([found.get(label, unknown) for label in range(max(found, default=0) + 1)], np.int64)

    def _cutouts(self, sample: int, size: Size) -> Iterator[Cutout]:
        part, own = self.locate(sample)
        field = part.field("instance_masks", InstanceMaskField)
        assert field
        return field.read(own, size)

    def _semantic_mask(self, sample: int, size: Size) -> NDArray[Any]:
        part, own = self.locate(sample)
        field = part.field("mask", MaskField)
        assert field
        return self._classes.mask(self.parts.index(part), field.read(own, size), part.name(own))


class _Classes:
    """The merged classes, and how each part's labels and mask ids map to them.

    A label plus its data set's `background_shift` is a mask id, and here both are matched as mask ids.
    """

    def __init__(self, parts: Sequence[EncodedSource], given: tuple[str, ...]) -> None:
        self._shifts = [part.annotations.background_shift if part.annotations else 0 for part in parts]
        self.shift = self._shifts[0]
        self.names = given
        self._own: list[tuple[str, ...]] = []
        """The name of each mask id in each part. Empty if the parts name no class, and so keep their own."""
        labelled = [part for part in parts if part.labelled or part.annotations]
        if not any(part.classes for part in labelled):
            check_alike("has the first label of a class", [1 - shift for shift in self._shifts])
            return
        for part in (part for part in labelled if not part.classes):
            raise SourceError(
                f"reader {parts.index(part) + 1} does not name its classes, so they cannot be merged with "
                "the others'; give it `classes`"
            )
        is_annotated = bool(parts[0].annotations)
        if given and any(part.annotations and part.annotations.objects for part in parts):
            self.shift = int(not starts_with_background(given))

        def by_mask_id(names: tuple[str, ...], shift: int) -> tuple[str, ...]:
            has_background = is_annotated and (shift or starts_with_background(names))
            return (_BACKGROUND, *names[1 - shift :]) if has_background else names

        self._own = [by_mask_id(part.classes, shift) for part, shift in zip(parts, self._shifts, strict=True)]
        first = given or parts[0].classes
        known = by_mask_id(first, self.shift)
        new = () if given else _new_names(known, self._own)
        self.names = (*first, *new)
        self._merged = (*known, *new)

    def labels(self, number: int, labels: Integers) -> Integers:
        """Returns a part's labels as merged ones."""
        where = f"reader {number + 1}"
        if labels.dtype.kind == "f":  # a row says nothing of a class that its reader does not have
            if self._own and self._own[number] != self._merged:
                raise SourceError(f"{where} has several labels a sample; give all readers the same `classes`")
            return np.asarray(labels)
        if not self._own:
            check_labels_have_names(labels, self.names, lambda _: where)
            return labels
        ids = remap_labels(labels + self._shifts[number], self._own[number], self._merged, where)
        if self.shift and (ids < self.shift).any():
            raise SourceError(f"{where} has objects of the class '{_BACKGROUND}'; list that in `classes`")
        return ids - self.shift

    def mask(self, number: int, mask: NDArray[Any], name: str) -> NDArray[Any]:
        """Returns a part's mask with merged ids. One that names no class, such as 255, stays as it is."""
        if not self._own or (own := self._own[number]) == self._merged:
            return mask
        ids = np.unique(mask)
        named = (ids >= 0) & (ids < len(own))
        for stray in ids[~named & (ids >= 0) & (ids < len(self._merged))][:1]:
            raise SourceError(f"the mask of {name} has the id {stray}, which its reader has no class for")
        merged = ids.astype(np.promote_types(mask.dtype, np.min_scalar_type(len(self._merged))))
        merged[named] = remap_labels(ids[named].astype(np.int64), own, self._merged, f"the mask of {name}")
        return merged[ids.searchsorted(mask)]


def _new_names(known: Sequence[str], parts: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """Returns the parts' class names that are not `known`, in the order in which they first come."""
    seen = dict.fromkeys(known)
    new: list[str] = []
    for number, names in enumerate(parts):
        spellings = {name.casefold(): name for name in seen}
        for name in (name for name in names if name and name not in seen):
            if (other := spellings.get(name.casefold())) and other not in names:
                raise SourceError(
                    f"reader {number + 1}'s class '{name}' looks like '{other}'; spell them alike"
                )
            seen[name] = None
            new.append(name)
    return tuple(new)
