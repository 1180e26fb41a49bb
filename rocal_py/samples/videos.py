"""Writes the sample videos: a shape crosses a landscape, and the class is the way that it goes."""

from pathlib import Path

import numpy as np

from rocal_py.codecs.video.container import pyav
from rocal_py.samples.scenes import draw_motion
from rocal_py.samples.shapes import SHAPES

_HEADINGS = {"falling": (0, 1), "rising": (0, -1), "sideways": (1, 0)}
"""A mirror image keeps its class, so that the usual flip does no harm."""
_SIZES = (192, 144), (224, 128), (192, 144), (144, 192)
_FRAMES = 72
_RATE = 24


def write_videos(folder: Path) -> None:
    """Draws the videos into a folder for each class."""
    av = pyav()
    for label, (name, heading) in enumerate(_HEADINGS.items()):
        (folder / name).mkdir(parents=True)
        for place, size in enumerate(_SIZES):
            number = label * len(_SIZES) + place
            rng = np.random.default_rng(number)
            with av.open(folder / name / f"{name}_{place}.mp4", "w") as container:
                options = {"preset": "veryfast", "g": str(_RATE), "threads": "1"}
                stream = container.add_stream("h264", _RATE, options)
                stream.codec_context.width, stream.codec_context.height = size
                for image in draw_motion(SHAPES[number % len(SHAPES)], heading, size, _FRAMES, rng):
                    container.mux(stream.encode(av.VideoFrame.from_image(image)))
                container.mux(stream.encode())
