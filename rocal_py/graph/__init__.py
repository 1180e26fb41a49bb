"""Pipelines as frozen data: building and checking them, YAML in and out, lowering and planning."""
