# The usual Kinetics training recipe: a random clip of 16 frames at stride 4, random resized crop, flip, normalise.
version: 2
vars:
  data: null  # a folder of class folders of videos, or a list of `name label` lines
  classes: []  # their names, in the order of their labels; by default the data set's own
  subset: ""  # which split to read, if `data` holds several
  split: ""  # train or val, to hold out a part of the data
  val_fraction: 0.1
  clips: random  # or random_spread, with a stride of 1, for frames from all over the video
  frames: 16
  stride: 4
  size: 224
  layout: ncfhw  # as torchvision's video models take it; Hugging Face's take nfchw
  mean: ""  # with `std`, in 0–255 units; by default ImageNet's
  std: ""
parameters:
  mirror: {values: [0, 1], frequencies: [1, 1]}
nodes:
  - {op: readers.video, name: [frames, labels], file_root: $data, random_shuffle: true, classes: $classes,
     subset: $subset, split: $split, val_fraction: $val_fraction,
     clips: $clips, sequence_length: $frames, stride: $stride}
  - {op: random_resized_crop, size: $size}
  - {op: crop_mirror_normalize, name: videos, mirror: $mirror, stats: imagenet, mean: $mean, std: $std,
     output_layout: $layout}
outputs: [videos, labels]
