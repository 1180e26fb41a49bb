"""A pipeline as frozen data: building its graph from Python or YAML, checking it, and lowering it."""
