# CIFAR-10 from arrays: flip, shift by up to 4 pixels, cut out 8 × 8, normalise.
version: 2
vars:
  images: null  # (count, 32, 32, 3) uint8, or a .npy file of that
  labels: null
  classes: []  # their names, in the order of their labels; by default the data set's own
  split: ""  # train or val, to hold out a part of the data
  val_fraction: 0.1
  mean: ""  # with `std`, in 0–255 units; by default CIFAR-10's
  std: ""
  shift: 4
  cutout: 8
  fill: [125, 123, 114]  # the mean colour
parameters:
  mirror: {values: [0, 1], frequencies: [1, 1]}
nodes:
  - {op: readers.array, name: [stored, labels], images: $images, labels: $labels, random_shuffle: true, classes: $classes,
     split: $split, val_fraction: $val_fraction}
  - {op: flip, horizontal: $mirror}
  - {op: crop, crop: 32, padding: $shift, position: random, pad: $fill}
  - {op: random_erase, size: $cutout, fill: $fill}
  - {op: normalize, name: images, stats: cifar10, mean: $mean, stddev: $std}
outputs: [images, labels]
