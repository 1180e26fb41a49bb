"""Takes samples of audio from a pipeline, and draws each as a waveform above a spectrogram."""

import io
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageColor

from rocal_py.codecs.audio import write_audio
from rocal_py.engine.batch import Batch, rows_at
from rocal_py.errors import GraphError
from rocal_py.explore.sheet import TitledImage
from rocal_py.graph.nodes import Output
from rocal_py.graph.output_names import titled_outputs
from rocal_py.lowering.audio import AudioFormat
from rocal_py.markup import ACCENT, PAPER
from rocal_py.pipeline import Pipeline
from rocal_py.primitives.audio.log_mel import log_mel, preset_of
from rocal_py.primitives.audio.signal import Signal, Values

_WIDTH, _WAVEFORM_HEIGHT, _SPECTROGRAM_HEIGHT = 320, 48, 96
_MAX_PLAYED_SECONDS = 30
_HEAT = (8, 8, 32), (70, 25, 120), (185, 55, 110), (250, 145, 60), (255, 250, 190)
"""The colours of a spectrogram, from its lowest values to its highest."""


class Sound(NamedTuple):
    """One sample's audio, without its padding."""

    waveform: Values
    """As (channels, time). For a spectrogram, it is the one that that was made from."""
    rate: float
    spectrogram: Values | None
    """As (bins, frames)."""
    labels: Any

    @property
    def description(self) -> str:
        """Its duration, and its rate or its size."""
        size = "" if self.spectrogram is None else "{} × {}".format(*self.spectrogram.shape)
        return f"{self.waveform.shape[1] / self.rate:.2f} s, {size or f'{self.rate:g} Hz'}"

    def drawn(self, title: str = "") -> TitledImage:
        """Returns its picture, with its start for a player."""
        mono = self.waveform.mean(axis=0)
        picture = Image.new("RGB", (_WIDTH, _WAVEFORM_HEIGHT + _SPECTROGRAM_HEIGHT), PAPER)
        if not len(mono):
            return TitledImage(picture, title)
        mono = np.nan_to_num(mono) / max(np.abs(np.nan_to_num(mono)).max(), 1)
        picture.paste(_draw_waveform(mono))
        spectrogram = _log_mels_of(mono, self.rate) if self.spectrogram is None else self.spectrogram
        if spectrogram.size:
            picture.paste(_draw_spectrogram(spectrogram), (0, _WAVEFORM_HEIGHT))
        write_audio(
            file := io.BytesIO(), mono[: int(_MAX_PLAYED_SECONDS * self.rate)], round(self.rate), "WAV"
        )
        return TitledImage(picture, title, sound=file.getvalue())


class SoundExtractor:
    """Makes a `graph` that gives some of a pipeline's values of audio, and takes them from its batches."""

    def __init__(self, pipe: Pipeline, names: Iterable[str]) -> None:
        graph = pipe.graph
        self._formats: list[AudioFormat] = []
        outputs: dict[str, Output] = {}
        for number, name in enumerate(names):
            earlier = (
                (node.name, pipe.audio_format_of(node.name)) for node in graph.needed_for([name])[::-1]
            )
            waveform, format = next((one, format) for one, format in earlier if format and format.is_waveform)
            self._formats.append(pipe.audio_format_of(name) or format)
            parts = [waveform, name]
            for value, accessor in (
                (waveform, "lengths"),
                (name, "lengths"),
                (name, "sample_rates"),
                (name, "labels"),
            ):
                graph, part = graph.with_accessor(value, accessor)
                parts.append(part)
            outputs[f"sound{number}"] = tuple(parts)
        fields = {node.name for node in graph.live if node.op.name == "field"}
        self._fields = {field: name for field, name in graph.outputs.items() if name in fields}
        self.graph = graph.giving(
            outputs | {f"field{k}": name for k, name in enumerate(self._fields.values())}
        )

    def fields(self, batch: Batch, row: int) -> dict[str, Any]:
        """Returns one sample's values of the pipeline's outputs that are fields, by output."""
        columns = batch[len(self._formats) :]
        return {field: rows_at(rows, row) for field, rows in zip(self._fields, columns, strict=True)}

    def extract(self, batch: Batch, row: int) -> list[Sound]:
        """Returns a sound for each name, from one row of a batch of `graph`."""
        sounds = []
        for format, parts in zip(self._formats, batch, strict=False):
            waveform, values, samples, frames, rate, labels = (part[row] for part in parts)
            rows = (values if format.time_axis else values.T)[:, :frames].astype(np.float32)
            waveform = waveform[:samples].T.astype(np.float32)
            sounds.append(Sound(waveform, float(rate), None if format.is_waveform else rows, labels))
        return sounds


def output_sounds(pipe: Pipeline) -> dict[str, str]:
    """Returns the graph's name for each output that is audio, by a title. Raises `GraphError` if none is."""
    sounds = {title: name for title, name in titled_outputs(pipe.graph).items() if pipe.audio_format_of(name)}
    if not sounds:
        raise GraphError("none of the pipeline's outputs is audio")
    return sounds


def _log_mels_of(mono: Values, rate: float) -> Values:
    signal = Signal(1, len(mono), rate, lambda start, out: np.copyto(out, mono[start : start + out.shape[1]]))
    hop = max(len(mono) // _WIDTH, 1)
    return log_mel(
        signal, preset_of("librosa", rate, _SPECTROGRAM_HEIGHT, 512 if rate < 24_000 else 2048, None, hop)
    ).read()


def _draw_waveform(mono: Values) -> Image.Image:
    """Fills each column from the lowest to the highest of its samples. The picture reaches from -1 to 1."""
    starts = np.arange(_WIDTH) * len(mono) // _WIDTH
    levels, half_step = np.linspace(1, -1, _WAVEFORM_HEIGHT)[:, None], 1 / (_WAVEFORM_HEIGHT - 1)
    low, high = np.minimum.reduceat(mono, starts) - half_step, np.maximum.reduceat(mono, starts) + half_step
    is_inked = (low <= levels) & (levels <= high)
    return Image.fromarray(
        np.array([*map(ImageColor.getrgb, (PAPER, ACCENT))], np.uint8)[is_inked.astype(int)]
    )


def _draw_spectrogram(values: Values) -> Image.Image:
    """Shows low bins at the bottom. Values that look like powers are shown by their logarithms."""
    values = np.nan_to_num(values[::-1])
    if values.min() >= 0 and values.max() > 10 * np.median(values):
        values = np.log(values + 1e-8 * values.max())
    low, high = np.quantile(values, (0.02, 1))
    shades = (values - low) / (high - low or 1) * (len(_HEAT) - 1)
    colors = np.stack(
        [np.interp(shades, range(len(_HEAT)), channel) for channel in zip(*_HEAT, strict=True)], axis=-1
    )
    return Image.fromarray(colors.astype(np.uint8)).resize(
        (_WIDTH, _SPECTROGRAM_HEIGHT), Image.Resampling.BOX
    )
