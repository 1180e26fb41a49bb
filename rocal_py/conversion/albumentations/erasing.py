"""Mappings of Albumentations' transforms that erase parts of an image."""
