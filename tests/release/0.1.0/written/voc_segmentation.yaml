version: 1
settings:
  batch_size: 4
  seed: 7
  num_threads: 1
nodes:
  - {op: readers.voc, name: [readers.voc#0, labels], file_root: voc, task: segmentation, image_set: train, random_shuffle: true}
  - {op: decoders.image, name: decoders.image#0, input: readers.voc#0, downscale: true}
  - {op: resize, name: resize#0, input: decoders.image#0, resize_shorter: {uniform: [20, 40]}}
  - {op: flip, name: flip#0, input: resize#0, horizontal: 1, p: 0.5}
  - {op: crop, name: crop#0, input: flip#0, crop: 16, position: random, pad: {image: [0.0], mask: 255}}
  - {op: normalize, name: images, input: crop#0, stats: imagenet}
outputs:
  images: images
  masks: images.mask
