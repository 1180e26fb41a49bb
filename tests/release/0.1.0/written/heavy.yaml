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
  - {op: flip, name: flip#0, input: random_resized_crop#0, horizontal: $mirror}
  - {op: rotate, name: rotate#0, input: flip#0, angle: {uniform: [-15, 15]}}
  - {op: color_jitter, name: color_jitter#0, input: rotate#0, brightness: [0.4], contrast: [0.4], saturation: [0.4], hue: [0.1]}
  - {op: gaussian_blur, name: gaussian_blur#0, input: color_jitter#0, kernel_size: 7, sigma: {uniform: [0.1, 2]}}
  - {op: normalize, name: images, input: gaussian_blur#0, stats: imagenet}
outputs:
  images: images
  labels: images.labels
