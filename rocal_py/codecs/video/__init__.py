"""Decodes chosen frames of a video, on PyAV. That is an extra, and is imported only when it is needed."""
