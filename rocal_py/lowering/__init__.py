"""The primitives as functions of an `Image`. Ops are written with these."""
