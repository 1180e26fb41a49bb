"""Pairs images with their masks or other files, for `readers.paired` and the VOC and YOLO sources.

Files belong together if they have the same stem, which is their path below their folder without the
extension.
"""

import os
import posixpath
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from rocal_py.errors import SourceError
from rocal_py.sources.annotations import Annotations
from rocal_py.sources.class_folders import list_tree
from rocal_py.sources.classes import class_names
from rocal_py.sources.color_maps import color_map_in, read_color_map
from rocal_py.sources.fields import Field, MaskField
from rocal_py.sources.files import ListedSource
from rocal_py.sources.item_kinds import kind_by_name
from rocal_py.sources.layers import FILE_PATTERNS, LayerFiles
from rocal_py.sources.listing import IMAGE_SUFFIXES, Listing
from rocal_py.sources.masks import MaskFiles
from rocal_py.sources.storage import PathLike, existing_folder, join


class FieldFolder(NamedTuple):
    """The folder that has a field's file for each image."""

    root: str
    kind: Literal["image", "mask", "depth", "flow"] | None = None
    """By default a name such as `depth` tells it, and any other field is an image."""
    suffix: str = ""
    normalized: bool | None = None


def stem_key(stem: str) -> str:
    """Returns a stem in the normal form in which stems are compared."""
    return unicodedata.normalize("NFC", stem)  # macOS spells an accent as two characters


class FilesByStem:
    """The files under a folder, by stem: their relative path without the extension and the suffix.

    Args:
        root: The folder.
        kind: What messages call one of the files, such as "mask".
        suffix: What a name must end with before its extension. Other files are left out.
        patterns: Glob patterns for the files' names. By default, images are listed.
        subset: Chooses among folders of splits.

    Raises:
        SourceError: There are no such files, or two have the same stem.
    """

    def __init__(
        self,
        root: str,
        kind: str,
        suffix: str = "",
        patterns: Sequence[str] | None = None,
        subset: str | None = None,
    ) -> None:
        self.root = root
        self.kind = kind
        self.names: dict[str, str] = {}
        """The path of each file relative to `root`, by stem."""
        for name in list_tree(root, patterns, subset):
            stem = posixpath.splitext(name)[0]
            if stem.endswith(suffix):
                other = self.names.setdefault(stem_key(stem.removesuffix(suffix)), name)
                if other != name:
                    raise SourceError(
                        f"{root}: '{other}' and '{name}' have one stem, so they cannot be paired"
                    )
        if not self.names:
            raise SourceError(
                f"{root} holds no {kind}s" + (f" whose stem ends in '{suffix}'" if suffix else "")
            )

    def path(self, stem: str) -> str:
        """Returns the full path of the file with this stem."""
        return join(self.root, self.names[stem])

    def require(self, others: "FilesByStem", stems: Iterable[str] | None = None) -> None:
        """Checks that each file of `others` has a partner among these files.

        Args:
            others: The files that need a partner.
            stems: The stems of `others` to check. By default all are checked.

        Raises:
            SourceError: A file has no partner.
        """
        wanted = others.names if stems is None else stems
        if unpaired := [stem for stem in wanted if stem not in self.names]:
            more = f", nor have {len(unpaired) - 1} more" if len(unpaired) > 1 else ""
            raise SourceError(f"{others.path(unpaired[0])} has no {self.kind} in {self.root}{more}")

    def pair_with(self, partners: Sequence["FilesByStem"]) -> None:
        """Checks that these files pair with each of `partners`, after leaving out those that are partners.

        Raises:
            SourceError: A file has no partner.
        """
        partner_paths = {partner.path(stem) for partner in partners for stem in partner.names}
        self.names = {stem: name for stem, name in self.names.items() if self.path(stem) not in partner_paths}
        if not self.names:
            raise SourceError(f"{self.root} is paired with itself; tell its files apart with a suffix")
        for partner in partners:
            partner.require(self)
            self.require(partner)

    def listing(self, stems: Iterable[str]) -> Listing:
        """Returns an unlabelled listing of the files with these stems, in the order given."""
        return Listing.unlabelled([self.names[stem] for stem in stems])

    def source(self, stems: Iterable[str]) -> ListedSource:
        """Returns a source that reads the files with these stems, in the order given."""
        return ListedSource(self.root, self.listing(stems))


class PairedSource(ListedSource):
    """A data set whose images each have a file in some other folders: masks, further images, depth or flow.

    Every image must have exactly one file in each folder, and the reverse. Those of `mask_root` are the field
    `mask`, and those of `paired_roots` the fields `paired0`, `paired1` and so on. The arguments are those of
    `readers.paired`.
    """

    def __init__(
        self,
        file_root: PathLike,
        mask_root: PathLike | None = None,
        paired_roots: Sequence[PathLike] = (),
        *,
        fields: Mapping[str, FieldFolder] = {},
        image_suffix: str = "",
        mask_suffix: str = "",
        paired_suffixes: Sequence[str] = (),
        classes: Sequence[str] = (),
        color_map: Any = None,
        subset: str | None = None,
    ) -> None:
        if not file_root or not (mask_root or paired_roots or fields):
            raise SourceError("give `file_root`, and `mask_root` or `fields`")
        if paired_suffixes and len(paired_suffixes) != len(paired_roots):
            raise SourceError("give one of `paired_suffixes` for each of `paired_roots`")
        folders = (
            {"mask": FieldFolder(existing_folder(mask_root, "mask_root"), "mask", mask_suffix)}
            if mask_root
            else {}
        )
        suffixes = paired_suffixes or [""] * len(paired_roots)
        for index, (root, suffix) in enumerate(zip(paired_roots, suffixes, strict=True)):
            folders[f"paired{index}"] = FieldFolder(
                existing_folder(root, "paired_roots"), "image", suffix, True
            )
        for name, folder in fields.items():
            if name in (*folders, "image", "labels"):
                raise SourceError(f"`fields` cannot have '{name}', since the reader has such a field already")
            folders[name] = folder._replace(root=existing_folder(folder.root, name), kind=_kind(name, folder))
        images = FilesByStem(existing_folder(file_root, "file_root"), "image", image_suffix, subset=subset)
        partners = _partners(images, folders, subset)
        names = class_names(classes)
        colors = None
        if "mask" in folders:
            map_folders = (root := folders["mask"].root), os.path.dirname(root.rstrip("/"))
            colors = color_map_in(*map_folders) if color_map is None else read_color_map(color_map)
            names = names or (colors.names if colors else ())
            colors = colors and colors.numbered_as(names)
        super().__init__(images.root, images.listing(images.names), names)
        self.annotations = Annotations(image_ids=np.arange(len(self)))
        self._further: dict[str, Field] = {}
        for name, folder in folders.items():
            files = partners[name].source(images.names)
            if folder.kind != "mask":
                layers = LayerFiles(
                    folder.kind or "image", files, self, folder.normalized, name not in fields
                )
                self._further[name] = layers.field
            elif name == "mask":
                masks = MaskFiles(files, self, colors, always_colors=color_map is not None)
                self.annotations = replace(
                    self.annotations,
                    semantic_mask=masks.ids,
                    semantic_masks_in_bulk=masks.ids_in_bulk,
                    mask_padding=masks.padding,
                )
            else:  # the classes and their colours are not its own
                masks = MaskFiles(files, images.source(images.names), None)
                self._further[name] = MaskField(
                    "mask", masks.ids, masks.padding, read_in_bulk=masks.ids_in_bulk
                )

    def _own_fields(self) -> dict[str, Field]:
        return super()._own_fields() | self._further


def _kind(name: str, folder: FieldFolder) -> Any:
    usual = kind_by_name(name)
    return folder.kind or (usual if usual in ("mask", "depth", "flow") else "image")


def _partners(
    images: FilesByStem, folders: Mapping[str, FieldFolder], subset: str | None
) -> dict[str, FilesByStem]:
    """Lists each field's files, and checks that they pair with the images, from which it removes them."""
    any_file = [*(f"*{suffix}" for suffix in IMAGE_SUFFIXES), *FILE_PATTERNS]
    partners = {
        name: FilesByStem(root, "mask", suffix, subset=subset)
        if kind == "mask"
        else FilesByStem(
            root, "paired image" if kind == "image" else f"{kind} file", suffix, any_file, subset
        )
        for name, (root, kind, suffix, _) in folders.items()
    }
    images.pair_with([*partners.values()])
    return partners
