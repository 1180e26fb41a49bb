"""Folders whose files belong together by their stems: images, masks, and further images such as depth."""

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
from rocal_py.sources.storage import PathLike, join, locate_folder


def stem_key(stem: str) -> str:
    return unicodedata.normalize("NFC", stem)  # macOS spells an accent as two characters


class Stems:
    """The files under a folder, by relative path without the extension and `suffix`. Others are left out."""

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
        return join(self.root, self.names[stem])

    def require(self, others: "Stems", stems: Iterable[str] | None = None) -> None:
        """Raises unless each of the `others`, or these of them, has its file here."""
        if lone := [stem for stem in (others.names if stems is None else stems) if stem not in self.names]:
            more = f", nor have {len(lone) - 1} more" if len(lone) > 1 else ""
            raise SourceError(f"{others.path(lone[0])} has no {self.kind} in {self.root}{more}")

    def listing(self, stems: Iterable[str]) -> Listing:
        return Listing.unlabelled([self.names[stem] for stem in stems])

    def source(self, stems: Iterable[str]) -> ListedSource:
        return ListedSource(self.root, self.listing(stems))


class PairedSource(ListedSource):
    """Every image has exactly one file in `mask_root` and in each of `paired_roots`, and the reverse."""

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
        images = Stems(locate_folder(file_root, "file_root"), "image", image_suffix, subset=subset)
        masks = (
            [Stems(locate_folder(mask_root, "mask_root"), "mask", mask_suffix, subset=subset)]
            if mask_root
            else []
        )
        further = [
            Stems(locate_folder(root, "paired_roots"), "paired image", suffix, subset=subset)
            for root, suffix in zip(paired_roots, paired_suffixes or [""] * len(paired_roots), strict=True)
        ]
        taken = {partner.path(stem) for partner in masks + further for stem in partner.names}
        images.names = {stem: name for stem, name in images.names.items() if images.path(stem) not in taken}
        if not images.names:
            raise SourceError(f"{images.root} is paired with itself; tell its files apart with a suffix")
        for partner in masks + further:
            partner.require(images)
            images.require(partner)
        names, files = class_names(classes), None
        if masks:
            beside = masks[0].root, os.path.dirname(masks[0].root.rstrip("/"))
            colors = color_map_in(*beside) if color_map is None else read_color_map(color_map)
            names = names or (colors.names if colors else ())
            colors = colors and colors.numbered_as(names)
            files = MaskFiles(masks[0].source(images.names), self, colors, certain=color_map is not None)
        super().__init__(images.root, images.listing(images.names), names)
        self.annotations = Annotations(
            image_ids=np.arange(len(self)),
            semantic_mask=files.ids if files else None,
            mask_padding=files.padding if files else None,
        )
        self._further = [partner.source(images.names) for partner in further]

    def _own_fields(self) -> dict[str, Field]:
        further = {f"paired{index}": FileField("image", files) for index, files in enumerate(self._further)}
        return super()._own_fields() | further
