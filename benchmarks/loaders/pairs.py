"""The job `super_resolution`: its pairs of files, cut as BasicSR cuts DIV2K's, and its check."""

import dataclasses
import functools
import io
import tempfile
from pathlib import Path

import torch
from PIL import Image, ImageOps

from benchmarks.loaders.checks import require, write_probe
from benchmarks.loaders.data import list_pictures
from benchmarks.loaders.work import OpenLoader, Work

SCALE = 4
CROP = 48  # Of the low-resolution image.

_SIDE = 480  # Of the high-resolution image.
_ORIGINALS = 32  # Writing a PNG is slow, so this many are copied.


def write_pairs(work: Work) -> tuple[Path, Path]:
    """Folders of low-resolution PNGs and of their originals, with the same names."""
    folders = Path(tempfile.mkdtemp(dir=work.scratch)), Path(tempfile.mkdtemp(dir=work.scratch))
    pictures = [path for path, _ in list_pictures(work.folder)]
    originals = pictures[:: -(-len(pictures) // _ORIGINALS)]
    for number in range(len(pictures)):
        for folder, file in zip(folders, _pair(originals[number % len(originals)]), strict=True):
            (folder / f"{number:06}.png").write_bytes(file)
    return folders


@functools.cache
def _pair(path: Path) -> tuple[bytes, bytes]:
    high = ImageOps.fit(Image.open(path).convert("RGB"), (_SIDE, _SIDE))
    files = io.BytesIO(), io.BytesIO()
    for picture, file in zip((high.reduce(SCALE), high), files, strict=True):
        picture.save(file, "PNG", compress_level=3, icc_profile=None)
    return files[0].getvalue(), files[1].getvalue()


def check_pairs(open_loader: OpenLoader, work: Work) -> str:
    """Run the job on pictures whose red is x and green is y, and read places, turns and flips back."""
    probe = dataclasses.replace(work, folder=write_probe(Path(tempfile.mkdtemp(dir=work.scratch))))
    errors, corners = [], []
    for low, high in open_loader(probe):
        require(high.shape[2:] == (SCALE * CROP,) * 2, f"the targets have the shape {tuple(high.shape)}")
        errors.append(255 * float((torch.nn.functional.avg_pool2d(high, SCALE) - low).abs().max()))
        corners.append(low[:, :2, :: CROP - 1, :: CROP - 1].flatten(2).clone())
    red, green = torch.cat(corners).unbind(1)
    poses = {*zip((red + green).argmin(1).tolist(), (red - green).argmax(1).tolist(), strict=True)}
    require(max(errors) < 1, f"a crop is {max(errors):.1f} grey levels from its reduced target")
    require(len(poses) == 8, f"the crops are turned and flipped in {len(poses)} ways, not 8")
    require(green.mean(1).std() > 0.12, "the crops do not lie all over the picture")
    return "crops align, in 8 poses"
