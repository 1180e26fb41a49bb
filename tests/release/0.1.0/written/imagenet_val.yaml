version: 1
settings:
  batch_size: 4
  seed: 7
  num_threads: 1
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: folders/val, shard: true}
  - {op: decoders.image, name: decoders.image#0, input: jpegs}
  - {op: resize, name: resize#0, input: decoders.image#0, resize_shorter: 20, interpolation_type: linear}
  - {op: crop_mirror_normalize, name: images, input: resize#0, crop: 16, stats: imagenet}
outputs:
  images: images
  labels: images.labels
