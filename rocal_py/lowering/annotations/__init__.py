"""Labels, boxes, keypoints and masks as they travel with an image through the ops."""
