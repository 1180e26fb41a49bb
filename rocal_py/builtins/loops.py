"""Loops for emitters, which LLVM does not unroll."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from rocal_py.builtins.value import Value, builder, constant


def fold(
    count: Value,
    initial: Sequence[Value],
    step: Callable[[Value, Sequence[Value]], Sequence[Value]],
    stride: Value | int = 1,
) -> Sequence[Value]:
    """Emits `for k in range(0, count, stride): state = step(k, state)`, and returns the last state.

    This is for loops of a few rounds, which unrolling would only slow down.
    """
    before = builder().block
    head, body, after = (builder().append_basic_block(name) for name in ("fold", "round", "folded"))
    builder().branch(head)
    builder().position_at_end(head)
    entering = [constant(0, count.dtype), *initial]
    k, *state = (value.like(builder().phi(value.ir.type)) for value in entering)
    builder().cbranch((k < count).ir, body, after)
    builder().position_at_end(body)
    leaving = [k + stride, *step(k, state)]
    for phi, first, following in zip((k, *state), entering, leaving, strict=True):
        phi.ir.add_incoming(first.ir, before)
        phi.ir.add_incoming(following.ir, builder().block)
    forbid_unrolling(builder().branch(head))
    builder().position_at_end(after)
    return state


def forbid_unrolling(branch: Any) -> None:
    """Tells LLVM not to unroll the loop that this branch closes."""
    module = branch.module
    hint = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, hint)  # a loop's metadata starts with itself
    branch.set_metadata("llvm.loop", loop)
