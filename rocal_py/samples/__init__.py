"""The built-in sample set: a small data set, drawn on first use, so that recipes run with no download."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from rocal_py.system.cache_dir import cache_home, writable

_FOLDER = "samples-1"  # Raise the number when the drawing changes, so that old copies are not used.


def sample_data() -> Path:
    """Returns the folder of the sample set's images: 200 JPEGs of drawn landscapes, in eight classes.

    An image's class is that of its largest shape. The first call draws the set into the user's cache folder,
    or into `$ROCAL_PY_CACHE`.

    Returns:
        A folder with a subfolder for each class, as `readers.file` takes it.

    Raises:
        OSError: The sample set is not in the cache yet, and cannot be written.

    Example:
        >>> import rocal_py as rp
        >>> sorted(folder.name for folder in rp.sample_data().iterdir())[:3]
        ['balloon', 'butterfly', 'flower']
    """
    return _sample_set_folder() / "pictures"


def sample_annotations() -> Path:
    """Returns the COCO file that annotates the images of `sample_data()`.

    Returns:
        The path of a JSON file with a box, a polygon and four keypoints for every shape.

    Raises:
        OSError: The sample set is not in the cache yet, and cannot be written.
    """
    return _sample_set_folder() / "annotations.json"


def sample_masks() -> Path:
    """Returns the folder of the segmentation masks for the images of `sample_data()`.

    Returns:
        A folder of palette PNGs, laid out and named as the images are. A pixel is a COCO category id, or 0
        for the background.

    Raises:
        OSError: The sample set is not in the cache yet, and cannot be written.
    """
    return _sample_set_folder() / "masks"


def sample_videos() -> Path:
    """Returns the folder of the sample videos: 12 short MP4 files of a shape that crosses a landscape.

    The first call draws them, as `sample_data` draws its images.

    Returns:
        A folder with a subfolder for each of the classes `falling`, `rising` and `sideways`.

    Raises:
        OSError: The videos are not in the cache yet, and cannot be written.
        SourceError: The extra `video` is not installed.
    """

    def write(folder: Path) -> None:
        from rocal_py.samples.videos import write_videos

        write_videos(folder)

    return cached_folder("videos", write)


def sample_sounds() -> Path:
    """Returns the folder of the sample sounds: 24 synthesised FLAC files of 1 to 4 s, at 16 kHz.

    The first call makes them, as `sample_data` draws its images. Each has a transcript beside it.

    Returns:
        A folder with a subfolder for each of the classes `sweep`, `tune` and `vowels`.

    Raises:
        OSError: The sounds are not in the cache yet, and cannot be written.
        SourceError: The extra `audio` is not installed.
    """

    def write(folder: Path) -> None:
        from rocal_py.samples.sounds import write_sounds

        write_sounds(folder)

    return cached_folder("sounds", write)


def cached_folder(variant: str, write: Callable[[Path], None]) -> Path:
    """Returns a folder in the cache, and writes it first if need be. It appears whole or not at all.

    Args:
        variant: The end of the folder's name, such as "voc". It is empty for the sample set itself.
        write: Creates and fills the folder at the path that it is given.
    """
    folder = cache_home() / "-".join(filter(None, [_FOLDER, variant]))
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


def _sample_set_folder() -> Path:
    """Returns the folder of the images, masks and COCO file, and draws them if it is not there."""

    def write(folder: Path) -> None:
        from rocal_py.samples.dataset import write_dataset

        write_dataset(folder)

    return cached_folder("", write)
