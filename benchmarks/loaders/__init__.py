"""Whole loaders side by side: `python -m benchmarks.loaders --help`."""
