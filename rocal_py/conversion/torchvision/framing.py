"""Mappings of torchvision's flips, crops, pads and resizes."""
