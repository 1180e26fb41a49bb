"""The primitives in Triton. One launch runs a pass of every sample that has the same kind of head."""
