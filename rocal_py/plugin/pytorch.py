"""rocAL's iterator classes, giving torch tensors. At an epoch's end they move on by themselves."""

import math
from typing import Any

import numpy as np

from rocal_py.compat.tensor import padded
from rocal_py.engine.batch import map_arrays
from rocal_py.engine.tensors import to_tensors
from rocal_py.pipeline import Pipeline
from rocal_py.plugin import generic
from rocal_py.types import DType


class ROCALGenericIterator(generic.ROCALGenericIterator):
    """An iterator over a pipeline's batches, as torch tensors arranged in rocAL's way.

    Each item is `([a tensor for each output], labels)`, or for detection `(tensors, boxes, labels)`. The
    tensors are on the pipeline's GPU if it has one. Otherwise, any `device` but "cpu" moves them to the GPU
    `device_id`. Each loop over the iterator is the next epoch.

    Args:
        pipeline: One pipeline. It is built if it has not been yet.
        *as_in_rocal: rocAL's other arguments, in the order of its class of this name.
        **options: rocAL's other arguments, by keyword. Only `device` and `device_id` have an effect. The
            others give a warning unless they are False.

    Raises:
        GraphError: `pipeline` is not one pipeline, or cannot be built.
        SourceError: The data set cannot be listed.
        TypeError: An argument is unknown or given twice, or there are too many.
    """

    _positional_names: tuple[str, ...] = (*generic.CONVERSION_ARGUMENTS, "device", "device_id", "display")

    def __next__(self) -> Any:
        try:
            tensors = to_tensors(list(self._next_arrays()))
        except StopIteration:
            self.reset()
            raise
        if self.loader.settings.device != "cpu":  # move the labels to the images' GPU
            tensors = map_arrays(lambda tensor: tensor.to(tensors[0][0].device), tensors)
        elif self.device != "cpu":
            tensors = map_arrays(lambda tensor: tensor.cuda(self.device_id), tensors)
        return tuple(tensors)

    def _next_arrays(self) -> Any:
        outputs, labels = super()._next_arrays()
        if "boxes" not in self.loader.graph.side_outputs:
            return outputs, labels
        return outputs, padded(self.loader.get_bounding_box_cords()), labels[..., None]


class ROCALClassificationIterator(generic.ROCALClassificationIterator, ROCALGenericIterator):
    """A `ROCALGenericIterator` of tensors that takes the arguments of rocAL's classification iterator.

    Args:
        pipelines: One pipeline. It is built if it has not been yet.
        *as_in_rocal: rocAL's other arguments, in the order of its class of this name.
        **options: rocAL's other arguments, by keyword. Only `device` and `device_id` have an effect. The
            others give a warning unless they are False.

    Raises:
        GraphError: `pipelines` is not one pipeline, or cannot be built.
        SourceError: The data set cannot be listed.
        TypeError: An argument is unknown or given twice, or there are too many.
    """


class ROCALNumpyIterator(generic.ROCALNumpyIterator, ROCALGenericIterator):
    """A `ROCALGenericIterator` whose items are only the list of output tensors, without labels.

    As in rocAL, it is named after the NumPy reader, and gives torch tensors.

    Args:
        pipeline: One pipeline. It is built if it has not been yet.
        *as_in_rocal: rocAL's other arguments, in the order of its class of this name.
        **options: rocAL's other arguments, by keyword. Only `device` and `device_id` have an effect. The
            others give a warning unless they are False.

    Raises:
        GraphError: `pipeline` is not one pipeline, or cannot be built.
        SourceError: The data set cannot be listed.
        TypeError: An argument is unknown or given twice, or there are too many.
    """


class ROCALAudioIterator(generic.ROCALGenericIterator):
    """An iterator over a pipeline's batches of audio, as torch tensors arranged in rocAL's way.

    Each item is `([a tensor for each output], labels, extents)`. The extents are the shape of each sample of
    the first output of audio, without its padding, as int32 (samples, 2).

    Args:
        pipeline: One pipeline. It is built if it has not been yet.
        tensor_dtype: Has no effect. The pipeline's setting `output_dtype` gives 16-bit floats.
        size: If it is above 0, an epoch ends once it has given so many samples.
        auto_reset: Whether each loop over the iterator is the next epoch. If not, call `reset()` to go on.
        device: Any but "cpu" moves the tensors to the GPU `device_id`.
        device_id: That GPU.

    Raises:
        GraphError: `pipeline` is not one pipeline, or cannot be built.
        SourceError: The data set cannot be listed.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        tensor_dtype: DType = DType.FLOAT,
        size: int = -1,
        auto_reset: bool = False,
        device: str = "cpu",
        device_id: int = 0,
    ) -> None:
        super().__init__(
            pipeline, tensor_dtype=tensor_dtype != DType.FLOAT, device=device, device_id=device_id
        )
        self._size = size if size > 0 else math.inf
        self._auto_reset = auto_reset
        self._given = 0

    def __len__(self) -> int:
        """Returns the number of batches that this rank gets in an epoch."""
        batches = super().__len__()
        return math.ceil(min(batches, self._size / self.batch_size))

    def __next__(self) -> Any:
        try:
            if self._given >= self._size:
                raise StopIteration
            outputs, labels = self._next_arrays()
        except StopIteration:
            if self._auto_reset:
                self.reset()
            raise
        self._given += len(labels)
        extents = self.loader.current_batch().info.side_outputs.get("extents")
        if extents is None:  # no output is audio, and rocAL gives those of its tables
            extents = np.ones((len(labels), 2), np.int32)
        tensors = to_tensors([outputs, labels, extents])
        if self.device != "cpu":
            tensors = map_arrays(lambda tensor: tensor.cuda(self.device_id), tensors)
        return tuple(tensors)

    def reset(self) -> None:
        """Moves to the start of the next epoch, unless the iterator is at an epoch's start already."""
        self._given = 0
        super().reset()
