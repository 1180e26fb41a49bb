"""Runs a graph: which samples each batch has, making batches ahead on threads, and saving the position."""
