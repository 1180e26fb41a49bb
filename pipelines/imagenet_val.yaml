# The standard ImageNet validation recipe: resize, centre crop, normalise. Each image comes once.
version: 2
vars:
  data: null  # a folder of class folders
  classes: []  # their names, in the order of their labels; by default the data set's own
  subset: ""  # which split to read, if `data` holds several
  resize: 256
  size: 224
  interpolation: linear
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: $data, shard: true, classes: $classes,
     subset: $subset}
  - {op: decoders.image}
  - {op: resize, resize_shorter: $resize, interpolation_type: $interpolation}
  - {op: crop_mirror_normalize, name: images, crop: $size, stats: imagenet}
outputs: [images, labels]
