# A tour of rocAL's effects: each image gets one, drawn from rocAL's own ranges unless those spoil the image.
version: 2
vars:
  data: null  # a folder of images, in class folders or not
  classes: []  # their names, in the order of their labels; by default the data set's own
  subset: ""  # which split to read, if `data` holds several
  split: ""  # train or val, to hold out a part of the data
  val_fraction: 0.1
  size: 224
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: $data, random_shuffle: true, classes: $classes,
     subset: $subset, split: $split, val_fraction: $val_fraction}
  - {op: decoders.image, downscale: true}
  - {op: resize, resize_shorter: $size}
  - {op: center_crop, crop: $size}
  - op: one_of
    name: images
    options:
      - {op: brightness}
      - {op: contrast}
      - {op: exposure}
      - {op: gamma_correction}
      - {op: hue}
      - {op: saturation, saturation: {uniform: [0.3, 2.5]}}
      - {op: color_twist}
      - {op: color_temp}
      - {op: vignette, vignette: {uniform: [1, 5]}}
      - {op: blur}
      - {op: pixelate}
      - {op: jitter}
      - {op: snp_noise, p_noise: {uniform: [0.01, 0.1]}}
      - {op: snow}
      - {op: rain}
      - {op: fog}
      - {op: rotate}
      - {op: fish_eye}
outputs: [images, labels]
