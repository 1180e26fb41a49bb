# The ImageNet training recipe with rotation, colour jitter and blur on every image.
version: 2
vars:
  data: null  # a folder of class folders
  classes: []  # their names, in the order of their labels; by default the data set's own
  subset: ""  # which split to read, if `data` holds several
  split: ""  # train or val, to hold out a part of the data
  val_fraction: 0.1
  mean: ""  # with `std`, in 0–255 units; by default ImageNet's
  std: ""
  size: 224
parameters:
  mirror: {values: [0, 1], frequencies: [1, 1]}
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: $data, random_shuffle: true, classes: $classes,
     subset: $subset, split: $split, val_fraction: $val_fraction}
  - {op: decoders.image, downscale: true}
  - {op: random_resized_crop, size: $size}
  - {op: flip, horizontal: $mirror}
  - {op: rotate, angle: {uniform: [-15, 15]}}
  - {op: color_jitter, brightness: 0.4, contrast: 0.4, saturation: 0.4, hue: 0.1}
  - {op: gaussian_blur, kernel_size: 7, sigma: {uniform: [0.1, 2]}}
  - {op: normalize, name: images, stats: imagenet, mean: $mean, stddev: $std}
outputs: [images, labels]
