"""The mappings of Albumentations' transforms."""
