"""Kernels for signals. Python calls them, one signal at a time, and they check no bounds."""
