"""Mappings of torchvision's affine, perspective and curved warps."""
