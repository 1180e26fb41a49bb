# YOLOv5's training recipe: mosaic, scale and shift, HSV gains, flip. Images are from 0 to 1.
version: 2
vars:
  data: null  # the folder of images
  annotations: null  # their COCO file
  classes: []  # their names, in the order of their labels; by default the data set's own
  split: ""  # train or val, to hold out a part of the data
  val_fraction: 0.1
  mean: ""  # with `std`, in 0–255 units
  std: 255
  size: 640
  canvas: 1280  # twice the size
  mosaic_until: 290  # the first epoch without mosaic
nodes:
  - {op: readers.coco, file_root: $data, annotations_file: $annotations, random_shuffle: true, classes: $classes,
     split: $split, val_fraction: $val_fraction}
  - {op: decoders.image, downscale: true}
  - {op: filter_boxes, crowd: false}
  - {op: resize, resize_longer: $size}
  - {op: mosaic, size: $canvas, fill_value: 114, p: {piecewise: {-1: 1, $mosaic_until: 0}, by: epoch}}
  - op: affine
    size: $size
    scale: {uniform: [0.5, 1.5]}
    translate_x: {uniform: [-0.1, 0.1]}
    translate_y: {uniform: [-0.1, 0.1]}
    fill_value: 114
  - {op: filter_boxes, min_size: 2, min_visibility: 0.1, max_aspect_ratio: 100}
  - {op: hsv_gain, hue: {uniform: [0.985, 1.015]}, saturation: {uniform: [0.3, 1.7]}, value: {uniform: [0.6, 1.4]}}
  - {op: flip, horizontal: 1, p: 0.5}
  - {op: normalize, name: images, mean: $mean, stddev: $std}
outputs: [images, images.boxes, images.labels]
