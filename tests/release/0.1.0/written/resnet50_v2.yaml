version: 1
settings:
  batch_size: 4
  seed: 7
  num_threads: 1
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: folders/train, random_shuffle: true, repeats: 4}
  - {op: decoders.image, name: decoders.image#0, input: jpegs, downscale: true}
  - {op: random_resized_crop, name: random_resized_crop#0, input: decoders.image#0, size: 16}
  - {op: flip, name: flip#0, input: random_resized_crop#0, horizontal: 1, p: 0.5}
  - {op: trivial_augment_wide, name: trivial_augment_wide#0, input: flip#0, interpolation_type: linear}
  - {op: normalize, name: normalize#0, input: trivial_augment_wide#0, stats: imagenet}
  - {op: random_erase, name: random_erase#0, input: normalize#0, p: 0.1}
  - {op: control.pick, name: images/pick, per: batch, p: 1, weights: [1, 1]}
  - {op: mixup, name: images/0/mixup#0, input: random_erase#0, alpha: 0.2, smoothing: 0.0}
  - {op: cutmix, name: images/1/cutmix#0, input: random_erase#0, alpha: 1, smoothing: 0.0}
  - {op: control.select, name: images, input: [images/pick, images/0/mixup#0, images/1/cutmix#0]}
outputs:
  images: images
  labels: images.labels
