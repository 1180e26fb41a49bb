"""The reader ops. Each opens a data set, and is the first node of a graph."""
