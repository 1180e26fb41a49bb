# The usual Kinetics validation recipe: the centre clip of 16 frames at stride 4, resize, centre crop, normalise.
version: 2
vars:
  data: null  # a folder of class folders of videos, or a list of `name label` lines
  classes: []  # their names, in the order of their labels; by default the data set's own
  subset: ""  # which split to read, if `data` holds several
  split: ""  # train or val, to hold out a part of the data
  val_fraction: 0.1
  clips: even  # or spread, with a stride of 1, for frames from all over the video
  views: 1  # clips from each video; sample i is then of video i // views
  frames: 16
  stride: 4
  resize: 256
  size: 224
  layout: ncfhw  # as torchvision's video models take it; Hugging Face's take nfchw
  mean: ""  # with `std`, in 0–255 units; by default ImageNet's
  std: ""
nodes:
  - {op: readers.video, name: [frames, labels], file_root: $data, shard: true, classes: $classes,
     subset: $subset, split: $split, val_fraction: $val_fraction,
     clips: $clips, num_clips: $views, sequence_length: $frames, stride: $stride}
  - {op: resize, resize_shorter: $resize}
  - {op: crop_mirror_normalize, name: videos, crop: $size, stats: imagenet, mean: $mean, std: $std,
     output_layout: $layout}
outputs: [videos, labels]
