"""Each op beside its peers, on one thread. Run `python -m benchmarks.ops --help`."""
