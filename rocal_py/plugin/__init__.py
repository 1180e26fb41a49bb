"""Adapters that hand a pipeline's batches to training code: torch loaders and rocAL's iterators."""
