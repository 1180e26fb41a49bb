"""Mappings of Albumentations' changes of tone and colour."""

from collections.abc import Sequence

from rocal_py.conversion.declare import albumentations
from rocal_py.conversion.steps import Steps, step, uniform


@albumentations("RandomGamma", ops="gamma_correction", tolerance=0.1)
def _gamma(gamma_limit: Sequence[float]) -> Steps:
    return step("gamma_correction", gamma=uniform(gamma_limit, 1 / 100))


@albumentations("InvertImg", ops="invert")
def _invert() -> Steps:
    return step("invert")
