"""Mappings of Albumentations' flips, crops, pads and resizes."""
