"""Pairs images with their masks or other files, for `readers.paired` and the VOC and YOLO sources.

Files belong together if they have the same stem, which is their path below their folder without the
extension.
"""

import os
import posixpath
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rocal_py.errors import SourceError
from rocal_py.sources.annotations import Annotations
from rocal_py.sources.class_folders import list_tree
from rocal_py.sources.classes import class_names
from rocal_py.sources.color_maps import color_map_in, read_color_map
from rocal_py.sources.encoded import FileField
from rocal_py.sources.fields import Field
from rocal_py.sources.files import ListedSource
from rocal_py.sources.listing import Listing
from rocal_py.sources.masks import MaskFiles
from rocal_py.sources.storage import PathLike, existing_folder, join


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

    def listing(self, stems: Iterable[str]) -> Listing:
        """Returns an unlabelled listing of the files with these stems, in the order given."""
        return Listing.unlabelled([self.names[stem] for stem in stems])

    def source(self, stems: Iterable[str]) -> ListedSource:
        """Returns a source that reads the files with these stems, in the order given."""
        return ListedSource(self.root, self.listing(stems))


class PairedSource(ListedSource):
    """A data set whose images each have a mask, further images, or both.

    Every image must have exactly one file in `mask_root` and in each of `paired_roots`, and the reverse. The
    further images are the fields `paired0`, `paired1` and so on. The arguments are those of `readers.paired`.
    """

    def __init__(
        self,
        file_root: PathLike,
        mask_root: PathLike | None = None,
        paired_roots: Sequence[PathLike] = (),
        *,
        image_suffix: str = "",
        mask_suffix: str = "",
        paired_suffixes: Sequence[str] = (),
        classes: Sequence[str] = (),
        color_map: Any = None,
        subset: str | None = None,
    ) -> None:
        if not file_root or not (mask_root or paired_roots):
            raise SourceError("give `file_root`, and `mask_root` or `paired_roots`")
        if paired_suffixes and len(paired_suffixes) != len(paired_roots):
            raise SourceError("give one of `paired_suffixes` for each of `paired_roots`")
        images = FilesByStem(existing_folder(file_root, "file_root"), "image", image_suffix, subset=subset)
        masks = (
            [FilesByStem(existing_folder(mask_root, "mask_root"), "mask", mask_suffix, subset=subset)]
            if mask_root
            else []
        )
        further = [
            FilesByStem(existing_folder(root, "paired_roots"), "paired image", suffix, subset=subset)
            for root, suffix in zip(paired_roots, paired_suffixes or [""] * len(paired_roots), strict=True)
        ]
        # Where the images share a folder with their partners, those were listed as images too.
        partner_paths = {partner.path(stem) for partner in masks + further for stem in partner.names}
        images.names = {
            stem: name for stem, name in images.names.items() if images.path(stem) not in partner_paths
        }
        if not images.names:
            raise SourceError(f"{images.root} is paired with itself; tell its files apart with a suffix")
        for partner in masks + further:
            partner.require(images)
            images.require(partner)
        names = class_names(classes)
        mask_files = None
        if masks:
            map_folders = masks[0].root, os.path.dirname(masks[0].root.rstrip("/"))
            colors = color_map_in(*map_folders) if color_map is None else read_color_map(color_map)
            names = names or (colors.names if colors else ())
            colors = colors and colors.numbered_as(names)
            mask_files = MaskFiles(
                masks[0].source(images.names), self, colors, always_colors=color_map is not None
            )
        super().__init__(images.root, images.listing(images.names), names)
        self.annotations = Annotations(
            image_ids=np.arange(len(self)),
            semantic_mask=mask_files.ids if mask_files else None,
            mask_padding=mask_files.padding if mask_files else None,
        )
        self._further = [partner.source(images.names) for partner in further]

    def _own_fields(self) -> dict[str, Field]:
        further = {f"paired{index}": FileField("image", files) for index, files in enumerate(self._further)}
        return super()._own_fields() | further
