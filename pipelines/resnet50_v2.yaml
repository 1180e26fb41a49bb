# torchvision's second ResNet-50 recipe. Validate with imagenet_val and `resize: 232`.
version: 2
vars:
  data: null  # a folder of class folders
  classes: []  # their names, in the order of their labels; by default the data set's own
  subset: ""  # which split to read, if `data` holds several
  split: ""  # train or val, to hold out a part of the data
  val_fraction: 0.1
  mean: ""  # with `std`, in 0–255 units; by default ImageNet's
  std: ""
  size: 176
  repeats: 4
  mixing: 1  # the chance that a batch is mixed, or a schedule of it
  smoothing: 0  # the recipe gives its 0.1 to the loss
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: $data, random_shuffle: true, repeats: $repeats, classes: $classes,
     subset: $subset, split: $split, val_fraction: $val_fraction}
  - {op: decoders.image, downscale: true}
  - {op: random_resized_crop, size: $size}
  - {op: flip, horizontal: 1, p: 0.5}
  - {op: trivial_augment_wide, interpolation_type: linear}
  - {op: normalize, stats: imagenet, mean: $mean, stddev: $std}
  - {op: random_erase, p: 0.1}
  - op: one_of
    name: images
    per: batch
    p: $mixing
    options:
      - {op: mixup, alpha: 0.2, smoothing: $smoothing}
      - {op: cutmix, alpha: 1, smoothing: $smoothing}
outputs: [images, labels]
