version: 1
settings:
  batch_size: 4
  seed: 7
  num_threads: 1
nodes:
  - {op: readers.array, name: [readers.array#0, labels], images: deep.npy, random_shuffle: true}
  - {op: normalize, name: normalize#0, input: readers.array#0, mean: [120.0], stddev: [60.0]}
outputs:
  images: normalize#0
