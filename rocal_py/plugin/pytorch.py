"""rocAL's iterator classes, giving torch tensors. At an epoch's end they move on by themselves."""

from typing import Any

from rocal_py.compat.pipeline_api import padded
from rocal_py.engine.batch import map_arrays
from rocal_py.engine.tensors import to_tensors
from rocal_py.plugin import generic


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


def __getattr__(name: str) -> Any:
    """Raises AttributeError, with the reason if the name is that of an audio or a video iterator."""
    is_media = "Audio" in name or "Video" in name
    reason = "; rocal_py handles images, but no audio or video" if is_media else ""
    raise AttributeError(f"rocal_py.plugin.pytorch has no {name}{reason}")
