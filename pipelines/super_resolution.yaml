# EDSR's recipe for pairs such as DIV2K's: aligned random crops, flips and quarter turns. Values are from 0 to 1.
version: 2
vars:
  data: null  # the folder of low-resolution images
  targets: null  # the folder of their originals, whose sides are 2, 3, 4 or more times as long
  suffix: ""  # the end of each low-resolution stem, such as x4 in DIV2K's 0001x4.png
  split: ""  # train or val, to hold out a part of the data
  val_fraction: 0.1
  mean: ""  # with `std`, in 0–255 units
  std: 255
  size: 48  # of a low-resolution crop
nodes:
  - {op: readers.paired, file_root: $data, fields: {target: $targets}, image_suffix: $suffix, random_shuffle: true,
     split: $split, val_fraction: $val_fraction}
  - {op: decoders.image}
  - {op: crop, crop: $size, position: random, pad: 0}
  - {op: flip, horizontal: 1, p: 0.5}
  - {op: rotate90, name: crops}
  - {op: normalize, name: images, mean: $mean, stddev: $std, units: byte}
  - {op: normalize, input: crops.fields.target, name: targets, mean: $mean, stddev: $std, units: byte}
outputs: [images, targets]
