"""The engine's path for `device: cuda`. It is imported, and torch with it, only for such a pipeline."""
