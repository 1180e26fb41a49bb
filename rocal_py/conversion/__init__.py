"""Turns the transforms of Albumentations, torchvision, timm and Hugging Face into pipelines."""
