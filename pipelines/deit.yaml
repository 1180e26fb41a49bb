# DeiT, as timm runs it: with RandAugment on, there is no colour jitter.
# Validate with imagenet_val and `interpolation: cubic`.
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
  repeats: 3
  mixing: 1  # the chance that a batch is mixed; `{piecewise: {0: 1, 280: 0}}` stops at epoch 280
  smoothing: 0.1
settings:
  last_batch_policy: drop
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: $data, random_shuffle: true, repeats: $repeats, classes: $classes,
     subset: $subset, split: $split, val_fraction: $val_fraction}
  - {op: decoders.image, downscale: true}
  - {op: random_resized_crop, size: $size, interpolation_type: cubic}
  - {op: flip, horizontal: 1, p: 0.5}
  - {op: rand_augment, policy: rand-m9-mstd0.5-inc1, fill_value: [124, 116, 104]}  # the mean colour
  - {op: normalize, stats: imagenet, mean: $mean, stddev: $std}
  - {op: random_erase, random_area: [0.02, 0.3333], random_aspect_ratio: [0.3, 3.3333], noise: true, p: 0.25}
  - op: one_of
    name: images
    per: batch
    p: $mixing
    options:
      - {op: mixup, alpha: 0.8, smoothing: $smoothing}
      - {op: cutmix, alpha: 1, smoothing: $smoothing}
outputs: [images, labels]
