"""Mappings of torchvision's colour effects, filters and noise."""
