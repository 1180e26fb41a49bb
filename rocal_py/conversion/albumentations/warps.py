"""Mappings of Albumentations' affine, perspective and curved warps."""
