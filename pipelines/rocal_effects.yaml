# A tour of rocAL's effects: each image gets one, drawn from rocAL's own ranges.
version: 1
vars:
  data: null  # a folder of images, in class folders or not
  size: 224
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: $data, random_shuffle: true}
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
      - {op: saturation}
      - {op: color_twist}
      - {op: color_temp}
      - {op: vignette}
      - {op: blur}
      - {op: pixelate}
      - {op: jitter}
      - {op: snp_noise}
      - {op: snow}
      - {op: rain}
      - {op: fog}
      - {op: rotate}
      - {op: fish_eye}
outputs: [images, labels]
