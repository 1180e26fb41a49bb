"""The primitives and the loop that runs them, compiled for the CPU by Numba."""
