"""A placeholder for rocAL's TensorFlow plugin. Importing it raises an error that says what to use."""

raise ImportError(
    "plugin.tf is not in rocal_py; rocal_py.plugin.generic gives NumPy arrays, which TensorFlow takes"
)
