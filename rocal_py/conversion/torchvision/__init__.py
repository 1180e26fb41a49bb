"""The mappings of torchvision's transforms."""
