"""Turns further files of each sample, in a shard or named by a table, into masks, images, depth or flow."""

from typing import Literal

from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.fields import Field, MaskField
from rocal_py.sources.layers import LayerFiles
from rocal_py.sources.masks import MaskFiles

FileKind = Literal["image", "mask", "depth", "flow"]
"""The kinds of field that have a file for each sample."""


def file_field(kind: FileKind, files: EncodedSource, images: EncodedSource) -> Field:
    """Returns the field that these files hold. They are in the order of `images`."""
    if kind != "mask":
        return LayerFiles(kind, files, images, normalized=None, keeps_values=False).field
    masks = MaskFiles(files, images, None)
    return MaskField("mask", masks.ids, masks.padding, read_in_bulk=masks.ids_in_bulk)
