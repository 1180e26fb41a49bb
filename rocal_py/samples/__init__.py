"""The built-in sample set, drawn on first use, so that every recipe runs with no download."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from rocal_py.system.cache_dir import cache_home, writable

_FOLDER = "samples-1"  # Raise the number when the drawing changes, so that old copies are not used.


def sample_data() -> Path:
    """A folder of class folders of JPEGs. An image's class is that of its largest shape."""
    return _drawn() / "pictures"


def sample_annotations() -> Path:
    """The COCO file of `sample_data()`: a box, a polygon and keypoints for every shape."""
    return _drawn() / "annotations.json"


def sample_masks() -> Path:
    """Palette PNGs, laid out and named as `sample_data()` is. A pixel is a COCO category id, or 0."""
    return _drawn() / "masks"


def made_once(form: str, write: Callable[[Path], None]) -> Path:
    """A folder in the cache. `write` makes it, and it appears whole or not at all."""
    folder = cache_home() / "-".join(filter(None, [_FOLDER, form]))
    if not folder.is_dir():
        folder = writable(folder.parent) / folder.name
    if not folder.is_dir():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch, folder.name)
            write(draft)
            try:
                draft.rename(folder)
            except OSError:
                if not folder.is_dir():  # Otherwise another process finished the same files first.
                    raise
    return folder


def _drawn() -> Path:
    def write(folder: Path) -> None:
        from rocal_py.samples.dataset import write_dataset

        write_dataset(folder)

    return made_once("", write)
