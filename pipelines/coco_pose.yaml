# Whole-image pose training. A flip swaps left and right keypoints. Images are from 0 to 1.
version: 2
vars:
  data: null  # the folder of images
  annotations: null  # a COCO file with keypoints, such as person_keypoints_train2017.json
  classes: []  # their names, in the order of their labels; by default the data set's own
  split: ""  # train or val, to hold out a part of the data
  val_fraction: 0.1
  mean: ""  # with `std`, in 0–255 units
  std: 255
  flip_pairs: named  # or the keypoints that trade places in a mirror, such as [[1, 2], [3, 4]]
  size: 640
nodes:
  - op: readers.coco
    file_root: $data
    annotations_file: $annotations
    classes: $classes
    split: $split
    val_fraction: $val_fraction
    keypoints: true
    flip_pairs: $flip_pairs
    skip_empty: true
    random_shuffle: true
  - {op: decoders.image, downscale: true}
  - {op: resize, resize_longer: $size}
  - op: affine
    size: $size
    angle: {uniform: [-30, 30]}
    scale: {uniform: [0.75, 1.5]}
    translate_x: {uniform: [-0.1, 0.1]}
    translate_y: {uniform: [-0.1, 0.1]}
    fill_value: 114
  - {op: filter_boxes, min_size: 2, min_keypoints: 1, crowd: false}
  - {op: hsv_gain}
  - {op: flip, horizontal: 1, p: 0.5}
  - {op: normalize, name: images, mean: $mean, stddev: $std}
outputs: [images, images.boxes, images.labels, images.keypoints]
