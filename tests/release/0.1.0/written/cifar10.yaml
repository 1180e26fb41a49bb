version: 1
settings:
  batch_size: 4
  seed: 7
  num_threads: 1
parameters:
  mirror: {values: [0, 1], frequencies: [1, 1], type: int}
nodes:
  - {op: readers.array, name: [stored, labels], images: images.npy, labels: labels.npy, random_shuffle: true}
  - {op: flip, name: flip#0, input: stored, horizontal: $mirror}
  - {op: crop, name: crop#0, input: flip#0, crop: 32, padding: 4, position: random, pad: {image: [125.0, 123.0, 114.0], mask: null}}
  - {op: random_erase, name: random_erase#0, input: crop#0, size: 8, fill: [125.0, 123.0, 114.0]}
  - {op: normalize, name: images, input: random_erase#0, stats: cifar10}
outputs:
  images: images
  labels: images.labels
