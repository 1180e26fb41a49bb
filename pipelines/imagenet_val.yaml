# The standard ImageNet validation recipe: resize, centre crop, normalise. Each image comes once.
version: 2
vars:
  data: null  # a folder of class folders
  classes: []  # their names, in the order of their labels; by default the data set's own
  subset: ""  # which split to read, if `data` holds several
  split: ""  # train or val, to hold out a part of the data
  val_fraction: 0.1
  mean: ""  # with `std`, in 0–255 units; by default ImageNet's
  std: ""
  resize: 256  # the shorter side; raise it with `size`
  size: 224  # of the crop
  interpolation: linear
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: $data, shard: true, classes: $classes,
     subset: $subset, split: $split, val_fraction: $val_fraction}
  - {op: decoders.image}
  - {op: resize, resize_shorter: $resize, interpolation_type: $interpolation}
  - {op: crop_mirror_normalize, name: images, crop: $size, stats: imagenet, mean: $mean, std: $std}
outputs: [images, labels]
