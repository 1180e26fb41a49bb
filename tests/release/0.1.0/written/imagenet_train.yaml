version: 1
settings:
  batch_size: 4
  seed: 7
  num_threads: 1
parameters:
  mirror: {values: [0, 1], frequencies: [1, 1], type: int}
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: folders/train, random_shuffle: true}
  - {op: decoders.image, name: decoders.image#0, input: jpegs, downscale: true}
  - {op: random_resized_crop, name: random_resized_crop#0, input: decoders.image#0, size: 16}
  - {op: crop_mirror_normalize, name: images, input: random_resized_crop#0, mirror: $mirror, stats: imagenet}
outputs:
  images: images
  labels: images.labels
