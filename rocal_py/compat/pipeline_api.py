"""The methods of rocAL's `Pipeline`: call `run()` until it gives None, then `rocal_reset_loaders()`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.compat.calls import by_name
from rocal_py.engine.batch import Batch, on_host
from rocal_py.engine.iterator import EpochIterator
from rocal_py.engine.session import Session
from rocal_py.errors import GraphError, warn_ignored
from rocal_py.graph.nodes import flatten
from rocal_py.parameters import registry
from rocal_py.plan.format import Format
from rocal_py.types import Status

_AFTER_SEED = [
    *("exec_pipelined", "prefetch_queue_depth", "exec_async", "bytes_per_sample", "rocal_cpu", "max_streams"),
    *("default_cuda_stream_priority", "tensor_layout", "reverse_channels", "mean", "std", "tensor_dtype"),
    "output_memory_type",
]
"""The arguments of rocAL's `Pipeline` that follow `seed`, in their order."""
_IGNORED_SETTINGS = {*_AFTER_SEED} - {"prefetch_queue_depth", "rocal_cpu"}


def rocal_settings(
    device_id: int | None, after_seed: Sequence[Any], keywords: dict[str, Any]
) -> dict[str, Any]:
    """Returns our settings for the arguments of rocAL's `Pipeline`. Other keywords stay as they are."""
    settings = by_name(_AFTER_SEED, after_seed, keywords)
    for name in settings.keys() & _IGNORED_SETTINGS:
        warn_ignored(f"`{name}` of a pipeline")
        del settings[name]
    if not settings.pop("rocal_cpu", True):
        settings.setdefault("device", "cuda" if device_id is None else f"cuda:{device_id}")
    return settings


def padded(rows: Any) -> Any:
    """Returns samples of different sizes as rocAL keeps them: in one array of zeros, each at the top left."""
    if not isinstance(rows, list):
        return rows
    first = rows[0]
    shape = len(rows), *np.max([row.shape for row in rows], axis=0).tolist()
    batch = np.zeros(shape, first.dtype) if isinstance(first, np.ndarray) else first.new_zeros(shape)
    for target, row in zip(batch, rows, strict=True):
        target[tuple(map(slice, row.shape))] = row
    return batch


class Tensor:
    """One output of a batch, with the methods of rocAL's tensors. On a GPU, only DLPack avoids a copy."""

    def __init__(self, rows: Any, format: Format | None) -> None:
        self._rows = rows
        self._format = format

    def at(self, index: int) -> Any:
        """Returns the sample at an index, as a NumPy array."""
        return on_host(self._rows[index])

    def batch_size(self) -> int:
        """Returns the number of samples."""
        return len(self._rows)

    def dimensions(self) -> list[int]:
        """Returns the shape of the batch, with all samples padded to the largest."""
        return list(padded(self._rows).shape)

    def layout(self) -> str:
        """Returns a name such as "NHWC" or "NFCHW", or "NONE" if the output is no image or clip."""
        return f"N{self._format.axes}" if self._format else "NONE"

    def dtype(self) -> str:
        """Returns the name of the element type, such as "uint8"."""
        return str(self._rows[0].dtype).removeprefix("torch.")

    def max_shape(self) -> list[int]:
        """Returns the largest width and height of an image, or else the padded shape of one sample."""
        shape = self.dimensions()[1:]
        return [shape[self.layout().index(axis) - 1] for axis in "WH"] if self._format else shape

    def copy_data(self, target: NDArray[Any]) -> None:
        """Copies the padded batch into `target`, an array of its `dimensions()`.

        For clips, its first axis may count all their frames. The last clip then fills up a short batch.
        """
        batch = on_host(padded(self._rows))
        if self._format and self._format.frames and target.ndim < batch.ndim:
            count = max(len(target) // batch.shape[1], len(batch))
            batch = batch.take(np.arange(count), axis=0, mode="clip").reshape(-1, *batch.shape[2:])
        np.copyto(target, batch)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(on_host(padded(self._rows)), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return padded(self._rows).__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._rows[0].__dlpack_device__()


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
    _multiplier, _offset = (1.0, 1.0, 1.0), (0.0, 0.0, 0.0)  # rocAL's video programs read these, to no end

    @property
    def _batch_size(self) -> int:
        return self.session.settings.batch_size

    @property
    @abstractmethod
    def session(self) -> Session: ...

    @abstractmethod
    def format_of(self, value: str) -> Format | None: ...

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_iterator", "_batch")}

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
        self._batch = batch
        return Status.OK

    def get_output_tensors(self) -> list[Tensor]:
        """Returns a `Tensor` for each output of the current batch."""
        tensors = []
        for output, value in zip(self.session.graph.outputs.values(), self.current_batch(), strict=True):
            pairs = zip(flatten(output), [value] if isinstance(output, str) else value, strict=True)
            tensors += [Tensor(rows, self.format_of(name)) for name, rows in pairs]
        return tensors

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
        return int(session.sampler.epoch(session.epochs.position[0], session.seed).padded.sum())

    def rocal_reset_loaders(self) -> Status:
        """Moves to the start of the next epoch, unless it is there already. Returns `Status.OK`."""
        if self._iterator and self._iterator.started:
            self._iterator.finish()
            self._iterator = None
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

    def _side_output(self, name: str, op: str = "") -> Any:
        if name not in (side_outputs := self.current_batch().info.side_outputs):
            reader = self.session.graph.reader.op.name
            raise GraphError(f"the graph has no `{op}`" if op else f"{reader} gives no {name}")
        return side_outputs[name]
