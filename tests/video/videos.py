"""Writes tiny videos whose frames show their own numbers, and decodes any video in the plainest way."""

from fractions import Fraction

import av
import numpy as np

import rocal_py as rp
from rocal_py import fn

X264 = {"preset": "veryfast", "x264-params": "keyint=12:scenecut=0:bframes=3:b-adapt=0:threads=1"}


def picture(number, width=64, height=48):
    """The top half has a stripe for each of the number's 8 bits, and the bottom half is moving colour."""
    y, x = np.mgrid[:height, :width]
    pixels = np.stack([3 * x + 2 * number, 5 * y, 2 * (x + y) - number], axis=2) % 200 + 20
    pixels[: height // 2] = (40 + 170 * (number >> (8 * x // width) & 1))[: height // 2, :, None]
    return pixels.astype(np.uint8)


def shown_numbers(clips):
    """Reads the numbers off NFHWC clips."""
    clips = np.asarray(clips)
    height, width = clips.shape[-3:-1]
    bits = clips[..., height // 4, (2 * np.arange(8) + 1) * width // 16, 0] > 125
    return bits @ 2 ** np.arange(8)


def write_video(
    path, count=40, size=(64, 48), rate=10, codec="libx264", options=None, mux=None, pts=None, **more
):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w", options=mux) as container:
        stream = container.add_stream(codec, rate, options or (X264 if codec == "libx264" else {}))
        stream.codec_context.width, stream.codec_context.height = size
        if turn := more.pop("turn", None):
            stream.set_display_rotation(**turn)
        for name, value in more.items():
            setattr(stream.codec_context, name, value)
        for number in range(count):
            frame = av.VideoFrame.from_ndarray(picture(number, *size))
            frame.pts, frame.time_base = pts[number] if pts else number, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_classes(folder):
    """Six videos in two classes, which differ in length, size and rate."""
    for number in range(6):
        size = (64, 48) if number % 3 else (48, 56)
        write_video(folder / "ab"[number % 2] / f"{number}.mp4", 30 + 5 * number, size, 10 + number)
    return folder


def sequential(path):
    with av.open(path) as container:
        return list(container.decode(video=0))


def by_the_standard(frame):
    """Returns the RGB of BT.601 or BT.709, with the constants as those standards print them."""
    bits = frame.format.components[0].bits
    y, u, v = (
        np.frombuffer(plane, "u1" if bits == 8 else "<u2").reshape(plane.height, -1)[:, : plane.width]
        / 2 ** (bits - 8)
        for plane in frame.planes
    )
    down, across = (round(full / part) for full, part in zip(y.shape, u.shape, strict=True))
    u, v = (plane.repeat(down, 0).repeat(across, 1)[: frame.height, : frame.width] - 128 for plane in (u, v))
    if frame.color_range != 2:
        y, u, v = (y - 16) * 255 / 219, u * 255 / 224, v * 255 / 224
    rv, gu, gv, bu = (
        (1.5748, 0.1873, 0.4681, 1.8556) if frame.colorspace == 1 else (1.402, 0.3441, 0.7141, 1.772)
    )
    rgb = np.stack([y + rv * v, y - gu * u - gv * v, y + bu * u], axis=2).clip(0, 255)
    return np.rot90(rgb, frame.rotation // 90)


def reading(root, graph=lambda clips: clips, settings=None, **reader):
    """A pipeline of `readers.video`. `graph` is a function of the clips that gives the outputs."""
    with rp.Pipeline(**{"batch_size": 4, "seed": 0, "num_threads": 1, **(settings or {})}) as pipe:
        outputs = graph(fn.readers.video(file_root=str(root), **{"sequence_length": 4, **reader}))
        pipe.set_outputs(*outputs if isinstance(outputs, tuple) else [outputs])
    return pipe


def frames_of(pipe):
    """Returns the frame numbers of an epoch's clips, after checking that the pixels show the same."""
    numbers = []
    for batch in pipe.batches():
        assert [shown_numbers(clip).tolist() for clip in batch[0]] == batch.info.frame_numbers.tolist()
        numbers += batch.info.frame_numbers.tolist()
    return numbers
