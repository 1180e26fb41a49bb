"""The primitives for arithmetic that `pointwise.linear` cannot do."""

from rocal_py.formulas import arithmetic as formulas
from rocal_py.kernels import gpu
from rocal_py.kernels.cpu import arithmetic
from rocal_py.kernels.cpu.implementation import CpuImplementation
from rocal_py.kernels.gpu.codegen import Formula
from rocal_py.kernels.gpu.kernel import VALUE, Call, GpuKernel
from rocal_py.plan.primitive import Primitive
from rocal_py.plan.step import POINTWISE
from rocal_py.primitives import pointwise

combine = pointwise.each_pair(formulas.combine)
"""Combines each value with that of `other`, which may be grey. The param is the operation."""

_RECIPROCAL = Formula(lambda value: 1 / value, VALUE)

reciprocal = Primitive(
    "reciprocal",
    POINTWISE,
    cpu=CpuImplementation(arithmetic.reciprocal),
    gpu=lambda: GpuKernel(pointwise=Call(gpu.pointwise.each_value, (_RECIPROCAL,))),
)
"""`1 / x`."""
