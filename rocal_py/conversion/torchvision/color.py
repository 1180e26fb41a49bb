"""Mappings of torchvision's changes of tone and colour."""

from rocal_py.conversion.declare import Context, torchvision
from rocal_py.conversion.steps import Steps, step


@torchvision("RandomSolarize", ops="solarize")
def _solarize(context: Context, threshold: float) -> Steps:
    return step("solarize", threshold=context.levels(threshold))
