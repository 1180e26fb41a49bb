"""Ways to look at a pipeline."""
