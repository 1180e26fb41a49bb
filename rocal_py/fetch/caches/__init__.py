"""The caches that keep work from one epoch for the next: seek indexes and decoded pixels.

Nothing is ever evicted. Under a shuffle every sample is equally likely to come next, so a cache that
keeps what it has hits in proportion to its size, where one that replaces old entries thrashes.
"""
