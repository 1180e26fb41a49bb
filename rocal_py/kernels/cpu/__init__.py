"""The CPU kernels and the loop that runs them, compiled by Numba.

Start with `kernel` (what a kernel is given), `tile` (the memory that it works on) and `run` (the loop that
calls it).
"""
