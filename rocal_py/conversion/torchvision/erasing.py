"""Mappings of torchvision's transforms that erase parts of an image."""
