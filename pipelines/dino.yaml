# DINO's multi-crop, with DINOv2's areas: two global views and eight local ones, from one decode.
version: 2
vars:
  data: null  # a folder of images, in class folders or not
  classes: []  # their names, in the order of their labels; by default the data set's own
  subset: ""  # which split to read, if `data` holds several
  split: ""  # train or val, to hold out a part of the data
  val_fraction: 0.1
  mean: ""  # with `std`, in 0–255 units; by default ImageNet's
  std: ""
  global_size: 224
  global_area: [0.32, 1.0]
  local_size: 96
  local_area: [0.05, 0.32]
  local_views: 8
blocks:
  view:
    args: {size: $global_size, area: $global_area, blur: null, solarize: 0}
    nodes:
      - {op: random_resized_crop, size: $size, random_area: $area, interpolation_type: cubic}
      - {op: flip, horizontal: 1, p: 0.5}
      - {op: color_jitter, brightness: 0.4, contrast: 0.4, saturation: 0.2, hue: 0.1, p: 0.8}
      - {op: grayscale, p: 0.2}
      - {op: gaussian_blur, sigma: {uniform: [0.1, 2]}, p: $blur}
      - {op: solarize, threshold: 128, p: $solarize}
      - {op: normalize, stats: imagenet, mean: $mean, stddev: $std}
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: $data, random_shuffle: true, classes: $classes,
     subset: $subset, split: $split, val_fraction: $val_fraction}
  - {op: decoders.image, name: photo, downscale: true}
  - {op: view, input: photo, name: first, blur: 1}
  - {op: view, input: photo, name: second, blur: 0.1, solarize: 0.2}
  - {op: view, input: photo, name: local, size: $local_size, area: $local_area, blur: 0.5, copies: $local_views}
outputs: {views: [first, second, local], labels: labels}
