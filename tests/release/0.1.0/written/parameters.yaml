version: 1
settings:
  batch_size: 4
  seed: 7
  num_threads: 1
parameters:
  brightness_0_brightness: {uniform: [0.5, 1.5], type: float}
  crop_mirror_normalize_0_mirror: {values: [0, 1], frequencies: [0.5, 0.5], type: int}
nodes:
  - {op: readers.file, name: [readers.file#0, labels], file_root: folders/train, random_shuffle: true, split: train, repeats: 2}
  - {op: decoders.image, name: decoders.image#0, input: readers.file#0, output_type: bgr}
  - {op: random_resized_crop, name: random_resized_crop#0, input: decoders.image#0, size: 16}
  - {op: brightness, name: brightness#0, input: random_resized_crop#0, brightness: $brightness_0_brightness, p: 0.5}
  - {op: control.pick, name: one_of#0/pick, weights: [1, 1], p: 1, per: sample}
  - {op: invert, name: one_of#0/0/invert#0, input: brightness#0}
  - {op: hue, name: one_of#0/1/hue#0, input: brightness#0, hue: {piecewise: {0: 10, 3: 30}, by: epoch}}
  - {op: control.select, name: one_of#0, input: [one_of#0/pick, one_of#0/0/invert#0, one_of#0/1/hue#0]}
  - {op: crop_mirror_normalize, name: crop_mirror_normalize#0, input: one_of#0, mirror: $crop_mirror_normalize_0_mirror, mean: [120.0], std: [60.0], stats: null}
outputs:
  images: crop_mirror_normalize#0
  labels: crop_mirror_normalize#0.labels
