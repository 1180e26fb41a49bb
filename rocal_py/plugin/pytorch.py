"""rocAL's iterators, giving torch tensors. At an epoch's end they move on to the next by themselves."""

from typing import Any

from rocal_py.engine.batch import map_arrays
from rocal_py.engine.tensors import to_tensors
from rocal_py.plugin import generic


class ROCALGenericIterator(generic.ROCALGenericIterator):
    """Gives `([a tensor for each output], labels)`.

    They are on the pipeline's GPU if it has one. Otherwise, any `device` but "cpu" is the GPU `device_id`.
    """

    _positional = (*generic.CONVERSIONS, "device", "device_id", "display")

    def __next__(self) -> Any:
        try:
            parts = to_tensors(list(self._parts()))
        except StopIteration:
            self.reset()
            raise
        if self.loader.settings.device != "cpu":  # the labels join the images
            parts = map_arrays(lambda tensor: tensor.to(parts[0][0].device), parts)
        elif self.device != "cpu":
            parts = map_arrays(lambda tensor: tensor.cuda(self.device_id), parts)
        return tuple(parts)


class ROCALClassificationIterator(generic.ROCALClassificationIterator, ROCALGenericIterator):
    """The same batches, with the arguments of rocAL's class."""


class ROCALNumpyIterator(ROCALGenericIterator):
    """Gives the outputs alone."""

    def __next__(self) -> Any:
        return super().__next__()[0]


def __getattr__(name: str) -> Any:
    absent = "; rocal_py handles images, but no audio or video" * ("Audio" in name or "Video" in name)
    raise AttributeError(f"rocal_py.plugin.pytorch has no {name}{absent}")
