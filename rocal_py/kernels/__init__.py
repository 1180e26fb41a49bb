"""The compiled code that runs the plan's primitives: `cpu` with Numba, and `gpu` with Triton."""
