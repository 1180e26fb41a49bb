# torchvision's recipe for DeepLabV3 and FCN: random size, flip, random crop, normalise. 255 marks pixels to ignore.
version: 2
vars:
  data: null  # a VOC folder, such as VOCdevkit/VOC2012
  classes: []  # their names, in the order of their labels; by default the data set's own
  image_set: train  # a list in ImageSets/Segmentation; "" takes every image that has a mask
  split: ""  # train or val, to hold out a part of the data
  val_fraction: 0.1
  mean: ""  # with `std`, in 0–255 units; by default ImageNet's
  std: ""
  shortest: 260
  longest: 1040
  size: 480
nodes:
  - {op: readers.voc, file_root: $data, task: segmentation, image_set: $image_set, random_shuffle: true, classes: $classes,
     split: $split, val_fraction: $val_fraction}
  - {op: decoders.image, downscale: true}
  - {op: resize, resize_shorter: {uniform: [$shortest, $longest]}}
  - {op: flip, horizontal: 1, p: 0.5}
  - {op: crop, crop: $size, position: random, pad: {image: 0, mask: 255}}
  - {op: normalize, name: images, stats: imagenet, mean: $mean, stddev: $std}
outputs: {images: images, masks: images.mask}
