"""The methods of rocAL's `Pipeline`: call `run()` until it gives None, then `rocal_reset_loaders()`."""

import os
import posixpath
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.compat import metadata
from rocal_py.compat.buffers import write
from rocal_py.compat.calls import by_name
from rocal_py.compat.tensor import OutputBuffer, Tensor
from rocal_py.engine.batch import Batch, new_batch, rows_at
from rocal_py.engine.info import Info
from rocal_py.engine.iterator import EpochIterator
from rocal_py.engine.session import Session
from rocal_py.errors import GraphError, warn_ignored
from rocal_py.graph.nodes import flatten
from rocal_py.graph.settings import Settings
from rocal_py.lowering.annotations.points import sizes_xy
from rocal_py.lowering.audio import AudioFormat
from rocal_py.lowering.image import Image
from rocal_py.parameters import registry
from rocal_py.plan.format import Format
from rocal_py.types import DType, Layout, Memory, Status

_AFTER_SEED = [
    *("exec_pipelined", "prefetch_queue_depth", "exec_async", "bytes_per_sample", "rocal_cpu", "max_streams"),
    *("default_cuda_stream_priority", "tensor_layout", "reverse_channels", "mean", "std", "tensor_dtype"),
    "output_memory_type",
]
"""The arguments of rocAL's `Pipeline` that follow `seed`, in their order."""
_IGNORED_SETTINGS = {*_AFTER_SEED} - {"prefetch_queue_depth", "rocal_cpu"}


def _write_counts(counts: list[int], array: Any) -> int:
    """Writes counts into a program's array, and returns their sum."""
    write(np.array(counts, np.int32), array)
    return sum(counts)


class Timing(NamedTuple):
    """The time that threads have spent in each stage, in microseconds."""

    load_time: int
    decode_time: int
    process_time: int
    transfer_time: int = 0


class RocalPipelineApi(ABC):
    """The part of `Pipeline` that has rocAL's methods. It keeps a current batch, which the getters read."""

    _iterator: EpochIterator | None = None
    _batch: Batch = None
    _image: Image | None = None
    """The current batch's first image output, once a getter has lowered that again."""
    _filled = 0
    """How many repeats `_fill` has added to this epoch's last batch."""
    settings: Settings

    def _take_rocal_arguments(
        self, device_id: int | None, after_seed: Sequence[Any], keywords: dict[str, Any]
    ) -> dict[str, Any]:
        """Returns our settings for the arguments of rocAL's `Pipeline`. Other keywords stay as they are.

        It keeps rocAL's own under the private names by which its programs' iterators read them.
        """
        given = by_name(_AFTER_SEED, after_seed, keywords)
        mean, std = given.get("mean"), given.get("std")
        self._device_id = device_id or 0
        self._rocal_cpu = given.get("rocal_cpu", False)
        self._tensor_layout = given.get("tensor_layout", Layout.NCHW)
        self._tensor_dtype = given.get("tensor_dtype", DType.FLOAT32)
        self._reverse_channels = given.get("reverse_channels", False)
        self._multiplier = [1.0] * 3 if std is None else np.divide(1, std).tolist()
        self._offset = [0.0] * 3 if mean is None or std is None else (-np.divide(mean, std)).tolist()
        usual_memory = Memory.HOST if self._rocal_cpu else Memory.DEVICE
        memory = given.get("output_memory_type")
        self._output_memory_type = usual_memory if memory is None else memory
        self._buffers: defaultdict[int, OutputBuffer] = defaultdict(OutputBuffer)
        for name in given.keys() & _IGNORED_SETTINGS:
            warn_ignored(f"`{name}` of a pipeline")
            del given[name]
        if not given.pop("rocal_cpu", True):
            given.setdefault("device", "cuda" if device_id is None else f"cuda:{device_id}")
        return given

    @property
    def _batch_size(self) -> int:
        return self.settings.batch_size

    @property
    def _one_hot_encoding(self) -> bool:
        return any(node.op.name == "one_hot" for node in self.session.graph.live)

    @property
    def _num_classes(self) -> int | None:
        counts = (
            node.constants["num_classes"] for node in self.session.graph.live if node.op.name == "one_hot"
        )
        return next((count or len(self.session.source.classes) for count in counts), None)

    @property
    @abstractmethod
    def session(self) -> Session: ...

    @abstractmethod
    def format_of(self, value: str) -> Format | None: ...

    @abstractmethod
    def audio_format_of(self, value: str) -> AudioFormat | None: ...

    def __getstate__(self) -> dict[str, Any]:
        current = "_iterator", "_batch", "_image"
        return {name: value for name, value in vars(self).items() if name not in current}

    def run(self) -> list[Tensor] | None:
        """Makes the next batch the current one.

        Returns:
            Its outputs, or None once the epoch is over.
        """
        return self.get_output_tensors() if self.rocal_run() is Status.OK else None

    def rocal_run(self) -> Status:
        """Makes the next batch the current one.

        Returns:
            `Status.OK`, or `Status.RUNTIME_ERROR` once the epoch is over.
        """
        if (batch := next(self._current_iterator(), None)) is None:
            return Status.RUNTIME_ERROR
        self._batch, self._image = self._fill(batch), None
        return Status.OK

    def _fill(self, batch: Batch) -> Batch:
        """Repeats a short batch's last sample, as rocAL does by default, if it goes to a bare address."""
        count = len(batch.info.ids)
        if count == self._batch_size or not any(buffer.is_address for buffer in self._buffers.values()):
            return batch
        graph = self.session.graph
        if graph.sampling.last_batch_policy is not None or self.settings.last_batch_policy is not None:
            return batch
        self._filled = self._batch_size - count
        rows = np.arange(self._batch_size).clip(max=count - 1)
        (spec,) = batch.info.specs
        spec = replace(spec, samples=spec.samples[rows], padded=np.append(spec.padded, [True] * self._filled))
        side_outputs = {name: rows_at(values, rows) for name, values in batch.info.side_outputs.items()}
        outputs = {
            name: rows_at(value, rows) if isinstance(output, str) else [rows_at(one, rows) for one in value]
            for (name, output), value in zip(graph.outputs.items(), batch, strict=True)
        }
        return new_batch(outputs, Info.of([spec], side_outputs, batch.info.describer))

    def get_output_tensors(self) -> list[Tensor]:
        """Returns a `Tensor` for each output of the current batch.

        rocAL's audio programs ask before the first batch, and then get that one, which is still to come.
        """
        graph = self.session.graph
        is_early = self._batch is None and graph.is_audio
        batch = self.session.peek(self._batch_size) if is_early else self.current_batch()
        tensors: list[Tensor] = []
        for output, value in zip(graph.outputs.values(), batch, strict=True):
            for name, rows in zip(
                flatten(output), [value] if isinstance(output, str) else value, strict=True
            ):
                format = self.format_of(name) or self.audio_format_of(name)
                tensors.append(Tensor(rows, format, self._buffers[len(tensors)]))
        return tensors

    def copyToExternalTensor(  # noqa: N802
        self,
        array: Any,
        multiplier: Sequence[float],
        offset: Sequence[float],
        reverse_channels: bool,
        tensor_format: Layout,
        tensor_dtype: DType,
        max_roi_height: int = 0,
        max_roi_width: int = 0,
    ) -> None:
        """Writes `multiplier * x + offset` of the current batch's first output into a tensor or an array.

        Args:
            array: The target. What the batch does not cover becomes zeros.
            multiplier: A number for each channel of the result.
            offset: Likewise.
            reverse_channels: Whether to reverse the channels first.
            tensor_format: The target's layout.
            tensor_dtype: Ignored, since the target has its own.
            max_roi_height: If given, only so many rows are written.
            max_roi_width: If given, only so many columns are written.

        Raises:
            GraphError: The first output is no image, or does not fit.
        """
        tensor = self.get_output_tensors()[0]
        if tensor.layout() == "NONE" or self.session.graph.is_audio:
            raise GraphError("the first output is no image")
        pixels = np.asarray(tensor, np.float32)
        pixels = np.moveaxis(pixels, 1, -1) if tensor.layout() == "NCHW" else pixels
        pixels = pixels[
            :, : max_roi_height or None, : max_roi_width or None, :: -1 if reverse_channels else 1
        ]
        gains, offsets = (
            np.asarray(numbers[: pixels.shape[-1]], np.float32) for numbers in (multiplier, offset)
        )
        pixels = pixels * gains + offsets
        write(np.moveaxis(pixels, -1, 1) if tensor_format == Layout.NCHW else pixels, array)

    def get_image_id(self, array: Any) -> None:
        """Writes into `array` the data set's own id of each current image, or else its number."""
        ids, annotations = self.current_batch().info.ids, self.session.source.annotations
        write(annotations.image_ids[ids] if annotations else ids, array)

    def get_image_name_length(self, array: Any) -> int:
        """Writes into `array` the bytes in each file name of the current batch, and returns their sum."""
        return _write_counts([*map(len, self._names())], array)

    def get_image_name(self, array_len: int | None = None) -> bytes:
        """Returns the current batch's file names, without their folders, end to end: `array_len` bytes."""
        return b"".join(self._names())[:array_len]

    def get_img_sizes(self, array: Any) -> None:
        """Writes into `array` the width and the height that each current image was decoded at."""
        write(metadata.decoded_sizes(self._first_image()).astype(np.int32), array)

    def get_roi_img_sizes(self, array: Any) -> None:
        """Writes into `array` the width and the height of each image in the current batch's first output."""
        write(sizes_xy(self._first_image()).astype(np.int32), array)

    def get_one_hot_encoded_labels(self, array_ptr: Any, dest_device_type: Memory = Memory.HOST) -> None:
        """Writes what `one_hot` made of the current batch's labels, as int32 (samples, classes).

        Args:
            array_ptr: An array, a tensor or an address.
            dest_device_type: Where an address points.

        Raises:
            GraphError: The graph has no `one_hot`.
        """
        if not self._one_hot_encoding:
            raise GraphError("the graph has no `one_hot`")
        write(self._side_output("labels"), array_ptr, dest_device_type)

    def get_bounding_box_count(self) -> int:
        """Returns the number of boxes in the current batch."""
        return sum(map(len, self.get_bounding_box_cords()))

    def get_mask_count(self, array: Any) -> int:
        """Writes into `array` how many polygons each current object has, and returns their sum."""
        samples = metadata.polygons_of(self._first_image())
        return _write_counts([len(polygons) for objects in samples for polygons in objects], array)

    def get_mask_coordinates(self, array_count: Any, array: Any = None) -> list[list[metadata.Polygons]]:
        """Returns the current batch's polygons, by sample and object. They are moved, but not clipped.

        Args:
            array_count: Gets how many numbers each polygon has.
            array: Ignored. rocAL needs what `get_mask_count` wrote.

        Raises:
            GraphError: The reader has no polygons, or they cannot follow an op such as `mosaic` or `elastic`.
        """
        samples = metadata.polygons_of(self._first_image())
        _write_counts(
            [len(one) for objects in samples for polygons in objects for one in polygons], array_count
        )
        return samples

    def get_ascii_datas(self) -> list[list[NDArray[Any]]]:
        """Returns a WebDataset's parts but the image, by extension and then by sample, as arrays of bytes."""
        return metadata.raw_parts(self.session, self.current_batch().info)

    def get_image_labels(self) -> Any:
        """Returns the current batch's labels. As in rocAL, they are 0 where the data set has none."""
        labels = self._side_output("labels")
        return labels if self.session.source.labelled or isinstance(labels, list) else np.zeros_like(labels)

    def get_bounding_box_labels(self) -> Any:
        """Returns the labels of each sample's boxes in the current batch."""
        return self._side_output("labels")

    def get_bounding_box_cords(self) -> Any:
        """Returns each sample's boxes in the current batch.

        Raises:
            GraphError: The reader gives no boxes.
        """
        return self._side_output("boxes")

    def get_encoded_boxes_and_lables(self, batch_size: int = 0, num_anchors: int = 0) -> tuple[Any, Any]:
        """Returns what `box_encoder` made of the current batch: labels (samples, anchors), and flat boxes.

        Args:
            batch_size: Ignored. A partial batch has fewer samples.
            num_anchors: Ignored.

        Raises:
            GraphError: The graph has no `box_encoder`.
        """
        labels, boxes = (self._side_output(f"encoded_{part}", "box_encoder") for part in ("labels", "boxes"))
        return labels.astype(np.int32), boxes.ravel()

    def get_matched_indices(self) -> Any:
        """Returns what `box_iou_matcher` made of the current batch, flat as in rocAL.

        Raises:
            GraphError: The graph has no `box_iou_matcher`.
        """
        return self._side_output("matches", "box_iou_matcher").astype(np.int32).ravel()

    def get_remaining_images(self) -> int:
        """Returns how many samples of this epoch are still to come."""
        return self._current_iterator().remaining

    def is_empty(self) -> bool:
        """Returns whether this epoch has no more samples."""
        return not self.get_remaining_images()

    def get_last_batch_padded_size(self) -> int:
        """Returns how many of this epoch's samples are padding."""
        session = self.session
        return (
            int(session.sampler.epoch(session.epochs.position[0], session.seed).padded.sum()) + self._filled
        )

    def rocal_reset_loaders(self) -> Status:
        """Moves to the start of the next epoch, unless it is there already. Returns `Status.OK`."""
        if self._iterator and self._iterator.started:
            self._iterator.finish()
            self._iterator, self._filled = None, 0
        return Status.OK

    def rocal_release(self) -> None:
        """Stops the threads. They start again if another batch is asked for."""
        if self._iterator:
            self._iterator.close()

    def timing_info(self) -> Timing:
        """Returns the time spent so far in reading, decoding and processing."""
        seconds = self.session.report()["seconds"]
        stages = seconds["read"], seconds["decode"], seconds["plan"] + seconds["kernels"]
        return Timing(*(round(1e6 * stage) for stage in stages))

    def current_batch(self) -> Batch:
        """Returns the batch that `run` made last.

        Raises:
            GraphError: `run` has not been called.
        """
        if self._batch is None:
            raise GraphError("there is no batch yet; call run() first")
        return self._batch

    @staticmethod
    def create_int_param(value: int = 1) -> registry.Parameter:
        """Returns a new int parameter with a fixed `value`."""
        return registry.create_int_parameter(value)

    @staticmethod
    def create_float_param(value: float = 1.0) -> registry.Parameter:
        """Returns a new float parameter with a fixed `value`."""
        return registry.create_float_parameter(value)

    update_int_param = staticmethod(registry.update_int_parameter)
    update_float_param = staticmethod(registry.update_float_parameter)
    get_int_value = staticmethod(registry.get_int_value)
    get_float_value = staticmethod(registry.get_float_value)

    def _current_iterator(self) -> EpochIterator:
        if self._iterator is None:
            self._iterator = self.session.begin()
        return self._iterator

    def _first_image(self) -> Image:
        self._image = self._image or metadata.first_image(self.session, self.current_batch().info)
        return self._image

    def _names(self) -> list[bytes]:
        keys = map(self.session.source.key, self.current_batch().info.ids.tolist())
        return [os.fsencode(posixpath.basename(key)) for key in keys]

    def _side_output(self, name: str, op: str = "") -> Any:
        if name not in (side_outputs := self.current_batch().info.side_outputs):
            reader = self.session.graph.reader.op.name
            raise GraphError(f"the graph has no `{op}`" if op else f"{reader} gives no {name}")
        return side_outputs[name]
