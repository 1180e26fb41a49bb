# The standard ImageNet training recipe: random resized crop, flip, normalise.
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
  - {op: crop_mirror_normalize, name: images, mirror: $mirror, stats: imagenet, mean: $mean, std: $std}
outputs: [images, labels]
