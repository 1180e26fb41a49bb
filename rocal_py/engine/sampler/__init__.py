"""Decides which samples each batch holds: splits, shuffling, sharding and grouping."""

from rocal_py.engine.sampler.sampler import Sampler

__all__ = ["Sampler"]
