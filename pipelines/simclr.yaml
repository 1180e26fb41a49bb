# SimCLR: two views of each image, drawn independently from one decode.
version: 2
vars:
  data: null  # a folder of images, in class folders or not
  classes: []  # their names, in the order of their labels; by default the data set's own
  subset: ""  # which split to read, if `data` holds several
  split: ""  # train or val, to hold out a part of the data
  val_fraction: 0.1
  mean: ""  # with `std`, in 0–255 units; by default ImageNet's
  std: ""
  size: 224
  blur_size: 23  # odd, and about a tenth of `size`
blocks:
  view:
    nodes:
      - {op: random_resized_crop, size: $size}
      - {op: flip, horizontal: 1, p: 0.5}
      - {op: color_jitter, brightness: 0.8, contrast: 0.8, saturation: 0.8, hue: 0.2, p: 0.8}
      - {op: grayscale, p: 0.2}
      - {op: gaussian_blur, kernel_size: $blur_size, sigma: {uniform: [0.1, 2]}, p: 0.5}
      - {op: normalize, stats: imagenet, mean: $mean, stddev: $std}
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: $data, random_shuffle: true, classes: $classes,
     subset: $subset, split: $split, val_fraction: $val_fraction}
  - {op: decoders.image, downscale: true}
  - {op: view, name: views, copies: 2}
outputs: [views, labels]
