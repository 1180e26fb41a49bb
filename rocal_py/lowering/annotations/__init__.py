"""Annotations: the labels, boxes, keypoints and masks that follow an image through the ops."""
