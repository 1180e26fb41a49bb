"""Readers. Each opens a data set, and gives the graph its files and their labels."""

from typing import Annotated

from rocal_py.ops.arguments import Spread
from rocal_py.ops.declare import op
from rocal_py.sources.base import Source
from rocal_py.sources.files import FileSource

PADDING = ("pad_last_batch", "shard_size")
"""rocAL's ways to even out shards. Here `last_batch_policy` alone decides."""


@op("readers.file", role="reader", inert=PADDING)
def file(
    *,
    file_root: str = "",
    file_list: str | None = None,
    classes: tuple[str, ...] | None = None,
    file_filters: Annotated[tuple[str, ...], Spread] | None = None,
) -> Source:
    """Images in class folders, in a flat folder, or named in `file_list` with their labels.

    Class folders are labelled as torchvision's `ImageFolder` does, or in the order of `classes`.
    """
    return FileSource(file_root, file_list or None, classes, file_filters)
