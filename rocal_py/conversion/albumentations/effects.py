"""Mappings of Albumentations' colour effects, filters and noise."""
