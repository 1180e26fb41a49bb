# SSD's training recipe, with torchvision's numbers. Images are from 0 to 1, as its detection models take them.
version: 2
vars:
  data: null  # the folder of images
  annotations: null  # their COCO file
  classes: []  # their names, in the order of their labels; by default the data set's own
  split: ""  # train or val, to hold out a part of the data
  val_fraction: 0.1
  mean: ""  # with `std`, in 0–255 units
  std: 255
  size: 300
nodes:
  - {op: readers.coco, file_root: $data, annotations_file: $annotations, skip_empty: true, random_shuffle: true, classes: $classes,
     split: $split, val_fraction: $val_fraction}
  - {op: decoders.image}
  - {op: filter_boxes, crowd: false}
  - {op: color_jitter, brightness: 0.125, p: 0.5}
  - {op: color_jitter, contrast: 0.5, p: 0.5}
  - {op: color_jitter, saturation: 0.5, p: 0.5}
  - {op: color_jitter, hue: 0.05, p: 0.5}
  - {op: channel_shuffle, p: 0.5}
  - {op: zoom_out, scale: {uniform: [1, 4]}, fill_value: [123, 117, 104], p: 0.5}
  - {op: ssd_random_crop}
  - {op: resize, size: $size, antialias: false}  # as torchvision's SSD resizes
  - {op: flip, horizontal: 1, p: 0.5}
  - {op: filter_boxes, min_size: 1}
  - {op: normalize, name: images, mean: $mean, stddev: $std}
outputs: [images, images.boxes, images.labels]
