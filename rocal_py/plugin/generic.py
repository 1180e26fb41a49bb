"""rocAL's iterator classes, giving NumPy arrays. At an epoch's end they stay exhausted until `reset()`."""

from collections.abc import Iterator
from typing import Any

from rocal_py.compat.calls import by_name
from rocal_py.compat.tensor import padded
from rocal_py.engine.batch import on_host
from rocal_py.errors import GraphError, warn_ignored
from rocal_py.pipeline import Pipeline
from rocal_py.types import Status

CONVERSION_ARGUMENTS = ("tensor_layout", "reverse_channels", "multiplier", "offset", "tensor_dtype")
_EPOCH_ARGUMENTS = ("size", "auto_reset", "fill_last_batch", "dynamic_shape", "last_batch_padded")
_IGNORED_ARGUMENTS = (*CONVERSION_ARGUMENTS, *_EPOCH_ARGUMENTS, "display")


class ROCALGenericIterator(Iterator[Any]):
    """An iterator over a pipeline's batches, as NumPy arrays arranged in rocAL's way.

    Each item is `([an array for each output], labels)`; boxes come from `get_bounding_box_cords` of the
    pipeline. Samples of different sizes are padded with zeros. After an epoch, call `reset()` to go on.

    Args:
        pipeline: One pipeline. It is built if it has not been yet.
        *as_in_rocal: rocAL's other arguments, in the order of its class of this name.
        **options: rocAL's other arguments, by keyword. None has an effect. All but `device` and `device_id`
            give a warning unless they are False.

    Raises:
        GraphError: `pipeline` is not one pipeline, or cannot be built.
        SourceError: The data set cannot be listed.
        TypeError: An argument is unknown or given twice, or there are too many.
    """

    _positional_names: tuple[str, ...] = (*CONVERSION_ARGUMENTS, "display", "device", "device_id")

    def __init__(self, pipeline: Pipeline, *as_in_rocal: Any, **options: Any) -> None:
        if not isinstance(pipeline, Pipeline):
            raise GraphError(f"{type(self).__name__} takes one pipeline, not {pipeline!r}")
        options = by_name(self._positional_names, as_in_rocal, options)
        self.device = options.pop("device", "cpu")
        self.device_id = options.pop("device_id", 0)
        for name in options.keys() - _IGNORED_ARGUMENTS:
            raise TypeError(f"{type(self).__name__} takes no argument '{name}'")
        for name in (name for name, value in options.items() if value is not False):
            warn_ignored(f"`{name}` of an iterator")
        self.loader = pipeline.build()
        self.batch_size = pipeline.settings.batch_size

    def __len__(self) -> int:
        """Returns the number of batches that this rank gets in an epoch."""
        return len(self.loader)

    def __next__(self) -> Any:
        return tuple(on_host(list(self._next_arrays())))

    def _next_arrays(self) -> Any:
        """Returns the next batch in rocAL's form, on the pipeline's device, or raises StopIteration."""
        if self.loader.rocal_run() is not Status.OK:
            raise StopIteration
        batch = self.loader.current_batch()
        graph = self.loader.graph
        outputs = [
            padded(rows)
            for output, value in zip(graph.outputs.values(), batch, strict=True)
            for rows in ([value] if isinstance(output, str) else value)
            if output not in (graph.side_outputs["labels"], graph.side_outputs.get("boxes"))
        ]
        labels = padded(self.loader.get_image_labels())
        return outputs, labels[None] if self.loader._one_hot_encoding else labels

    def next(self) -> Any:
        """Returns the next batch, as `next(iterator)` does.

        Returns:
            One item, in the form that the class describes.

        Raises:
            StopIteration: The epoch is over.
            DataError: A sample cannot be read or decoded, and the `on_error` setting does not cover it.
            OpError: A user's function has raised.
        """
        return self.__next__()

    def reset(self) -> None:
        """Moves to the start of the next epoch, unless the iterator is at an epoch's start already."""
        self.loader.rocal_reset_loaders()


class ROCALClassificationIterator(ROCALGenericIterator):
    """A `ROCALGenericIterator` that takes the arguments of rocAL's classification iterator.

    Args:
        pipelines: One pipeline. It is built if it has not been yet.
        *as_in_rocal: rocAL's other arguments, in the order of its class of this name.
        **options: rocAL's other arguments, by keyword. None has an effect. All but `device` and `device_id`
            give a warning unless they are False.

    Raises:
        GraphError: `pipelines` is not one pipeline, or cannot be built.
        SourceError: The data set cannot be listed.
        TypeError: An argument is unknown or given twice, or there are too many.
    """

    _positional_names: tuple[str, ...] = (*_EPOCH_ARGUMENTS, "display", "device", "device_id")

    def __init__(self, pipelines: Pipeline, *as_in_rocal: Any, **options: Any) -> None:
        super().__init__(pipelines, *as_in_rocal, **options)


class ROCALNumpyIterator(ROCALGenericIterator):
    """A `ROCALGenericIterator` whose items are only the list of output arrays, without labels.

    Args:
        pipeline: One pipeline. It is built if it has not been yet.
        *as_in_rocal: rocAL's other arguments, in the order of its class of this name.
        **options: rocAL's other arguments, by keyword. None has an effect. All but `device` and `device_id`
            give a warning unless they are False.

    Raises:
        GraphError: `pipeline` is not one pipeline, or cannot be built.
        SourceError: The data set cannot be listed.
        TypeError: An argument is unknown or given twice, or there are too many.
    """

    _positional_names: tuple[str, ...] = ("tensor_dtype", "device", "device_id")

    def __next__(self) -> Any:
        return super().__next__()[0]
