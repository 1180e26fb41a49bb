"""Loops for emitters, which LLVM does not unroll."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from rocal_py.builtins.value import Value, builder, constant


def fold(
    count: Value, initial: Sequence[Value], step: Callable[[Value, Sequence[Value]], Sequence[Value]]
) -> Sequence[Value]:
    """Emits `for k in range(count): state = step(k, state)`, and returns the last state.

    `count` must be at least 1. This is for loops of a few rounds, which unrolling would only slow down.
    """
    before, body = builder().block, builder().append_basic_block("fold")
    builder().branch(body)
    builder().position_at_end(body)
    entering = [constant(0, count.dtype), *initial]
    k, *state = (value.like(builder().phi(value.ir.type)) for value in entering)
    leaving = [k + 1, *step(k, state)]
    for phi, first, following in zip((k, *state), entering, leaving, strict=True):
        phi.ir.add_incoming(first.ir, before)
        phi.ir.add_incoming(following.ir, builder().block)
    after = builder().append_basic_block("folded")
    forbid_unrolling(builder().cbranch((leaving[0] < count).ir, body, after))
    builder().position_at_end(after)
    return leaving[1:]


def forbid_unrolling(branch: Any) -> None:
    """Tells LLVM not to unroll the loop that this branch closes."""
    module = branch.module
    hint = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, hint)  # a loop's metadata starts with itself
    branch.set_metadata("llvm.loop", loop)
