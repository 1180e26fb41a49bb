version: 1
settings:
  batch_size: 4
  seed: 7
  num_threads: 1
  last_batch_policy: drop
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: folders/train, random_shuffle: true, repeats: 3}
  - {op: decoders.image, name: decoders.image#0, input: jpegs, downscale: true}
  - {op: random_resized_crop, name: random_resized_crop#0, input: decoders.image#0, size: 16, interpolation_type: cubic}
  - {op: flip, name: flip#0, input: random_resized_crop#0, horizontal: 1, p: 0.5}
  - {op: rand_augment, name: rand_augment#0, input: flip#0, policy: rand-m9-mstd0.5-inc1, fill_value: {image: [124.0, 116.0, 104.0], mask: null}}
  - {op: normalize, name: normalize#0, input: rand_augment#0, stats: imagenet}
  - {op: random_erase, name: random_erase#0, input: normalize#0, random_area: [0.02, 0.3333], random_aspect_ratio: [0.3, 3.3333], noise: true, p: 0.25}
  - {op: control.pick, name: images/pick, per: batch, p: 1, weights: [1, 1]}
  - {op: mixup, name: images/0/mixup#0, input: random_erase#0, alpha: 0.8, smoothing: 0.1}
  - {op: cutmix, name: images/1/cutmix#0, input: random_erase#0, alpha: 1, smoothing: 0.1}
  - {op: control.select, name: images, input: [images/pick, images/0/mixup#0, images/1/cutmix#0]}
outputs:
  images: images
  labels: images.labels
