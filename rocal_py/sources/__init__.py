"""The data sets that readers open. Each is a `Source` (see `base`), whose samples are read by id."""
