"""The steps of transforms that hold others, which all libraries' mappings share."""

from collections.abc import Sequence

from rocal_py.conversion import fallback
from rocal_py.conversion.declare import Context
from rocal_py.conversion.originals import Original
from rocal_py.conversion.pixel_values import without_needless_scaling
from rocal_py.conversion.steps import Step, Steps, branch


def in_turn(context: Context, transforms: Sequence[Original]) -> list[Step]:
    """Returns the steps of one transform after another, with the context's box filter between them."""
    steps = []
    for position, transform in enumerate(transforms):
        steps += context.convert(transform)
        if position == 0 or not fallback.keeps_geometry(transform):
            steps += context.box_filter
    return without_needless_scaling(steps)


def some_of(options: Sequence[Steps], n: int, **arguments: bool) -> Steps:
    """Returns the step that takes `n` different options."""
    return branch("some_of", options, n=n, **arguments) if options and n else []
