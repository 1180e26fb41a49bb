"""Runs a graph: the order of samples, threads and prefetch, buffers, caches and saved state."""
