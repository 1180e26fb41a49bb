"""The GPU back end. It is imported, and torch and Triton with it, only for `device: cuda`."""
