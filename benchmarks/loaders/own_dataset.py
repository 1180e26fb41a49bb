"""The job `own_dataset`: a user's torch Dataset, which every contender reads."""

from typing import Any

import numpy as np
from torch.utils.data import Dataset

from benchmarks.loaders.annotated import OBJECTS, boxes_in, mask_path, sizes_of, write_voc
from benchmarks.loaders.work import Work


class Scenes(Dataset):
    """Each item has the paths of a picture and of its mask, with boxes and their labels."""

    def __init__(self, work: Work) -> None:
        root = write_voc(work)
        self._items = [
            (path, mask_path(root, str(path.relative_to(work.folder).with_suffix(""))), boxes_in(size))
            for path, size in sizes_of(work).items()
        ]

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> dict[str, Any]:
        path, mask, boxes = self._items[index]
        return {"image": str(path), "mask": str(mask), "boxes": boxes, "labels": np.arange(OBJECTS)}
