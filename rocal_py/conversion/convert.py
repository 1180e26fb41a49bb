"""`convert`, which turns another library's transform into a pipeline."""

from typing import Any

from rocal_py import fn
from rocal_py.conversion.catalog import arguments_of, mapping_of
from rocal_py.conversion.declare import Context, NoEquivalentError
from rocal_py.conversion.steps import Step, chain
from rocal_py.pipeline import Pipeline


def convert(transform: Any, **settings: Any) -> Pipeline:
    """Converts a transform.

    Args:
        transform: The transform.
        **settings: The pipeline's.

    Returns:
        The pipeline.
    """

    def steps_of(one: Any) -> list[Step]:
        if type(one).__name__ == "Compose":
            return [step for inner in one.transforms for step in steps_of(inner)]
        if not (mapping := mapping_of(one)):
            raise NoEquivalentError(f"{type(one).__name__} has no mapping")
        return mapping.steps(arguments_of(one, mapping), context)

    context = Context(steps_of, is_pillow=type(transform).__module__.startswith("torchvision"))
    with Pipeline(**settings) as pipe:
        pipe.set_outputs(chain(steps_of(transform))(fn.readers.dataset()[0]))
    return pipe.build()
