version: 1
settings:
  batch_size: 4
  seed: 7
  num_threads: 1
nodes:
  - {op: readers.tfrecord, name: [readers.tfrecord#0, labels], random_shuffle: true, path: [set.tfrecord], split: train}
  - {op: decoders.image, name: decoders.image#0, input: readers.tfrecord#0}
  - {op: resize, name: resize#0, input: decoders.image#0, size: 16}
outputs:
  images: resize#0
  labels: resize#0.labels
