"""rocAL has a TensorFlow plugin; this only says that rocal_py has none."""

raise ImportError(
    "plugin.tf is not in rocal_py; rocal_py.plugin.generic gives NumPy arrays, which TensorFlow takes"
)
