# The standard ImageNet training recipe: random resized crop, flip, normalise.
version: 2
vars:
  data: null  # a folder of class folders
  classes: []  # their names, in the order of their labels; by default the data set's own
  subset: ""  # which split to read, if `data` holds several
  size: 224
parameters:
  mirror: {values: [0, 1], frequencies: [1, 1]}
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: $data, random_shuffle: true, classes: $classes,
     subset: $subset}
  - {op: decoders.image, downscale: true}
  - {op: random_resized_crop, size: $size}
  - {op: crop_mirror_normalize, name: images, mirror: $mirror, stats: imagenet}
outputs: [images, labels]
