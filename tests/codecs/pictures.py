"""Makes the images and the encoded files that the codec tests use."""

import io

import numpy as np
import simplejpeg
from PIL import Image

SAMPLINGS = ("444", "422", "420", "440", "411", "gray", "gray 2x2", "rgb")


def picture(width, height, seed=0, noise=40):
    """Returns RGB pixels of gradients, blocks and noise, so that neighbours differ in every channel."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width]
    blocks = random.integers(0, 120, (height // 11 + 1, width // 13 + 1, 3))[y // 11, x // 13]
    ramps = np.stack([x % 90, y % 90, (x + y) % 90], axis=2)
    return (blocks + ramps + random.integers(0, noise + 1, ramps.shape)).astype(np.uint8)


def saved(image, format, **options):
    """Returns the file that Pillow writes for an array or a Pillow image."""
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, format, **options)
    return file.getvalue()


def jpeg(pixels, sampling="420", quality=90, **options):
    """Returns a JPEG in one of `SAMPLINGS`. Pillow cannot write 4:4:0 or 4:1:1, so they take no options."""
    if sampling in ("440", "411"):
        return simplejpeg.encode_jpeg(pixels, quality, colorsubsampling=sampling)
    if sampling == "rgb":
        return saved(pixels, "JPEG", quality=quality, keep_rgb=True, **options)
    if sampling.startswith("gray"):
        subsampling = "4:2:0" if sampling == "gray 2x2" else "4:4:4"
        return saved(pixels[..., 0], "JPEG", quality=quality, subsampling=subsampling, **options)
    return saved(pixels, "JPEG", quality=quality, subsampling=":".join(sampling), **options)


def by_pillow(data, mode="RGB"):
    """Returns a file's pixels as Pillow decodes them, as (height, width, channels)."""
    return np.atleast_3d(Image.open(io.BytesIO(data)).convert(mode))


def window_of(patch, window):
    """Returns the pixels of a window, from a patch that covers it."""
    x0, y0, x1, y1 = window
    assert 0 <= patch.x <= x0
    assert 0 <= patch.y <= y0
    return patch.pixels[y0 - patch.y : y1 - patch.y, x0 - patch.x : x1 - patch.x]
