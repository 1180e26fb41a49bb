version: 1
settings:
  batch_size: 4
  seed: 7
  num_threads: 1
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: flat, random_shuffle: true}
  - {op: decoders.image, name: decoders.image#0, input: jpegs, downscale: true}
  - {op: random_resized_crop, name: 'views[0]/random_resized_crop#0', input: decoders.image#0, size: 16}
  - {op: flip, name: 'views[0]/flip#0', input: 'views[0]/random_resized_crop#0', horizontal: 1, p: 0.5}
  - {op: color_jitter, name: 'views[0]/color_jitter#0', input: 'views[0]/flip#0', brightness: [0.8], contrast: [0.8], saturation: [0.8], hue: [0.2], p: 0.8}
  - {op: grayscale, name: 'views[0]/grayscale#0', input: 'views[0]/color_jitter#0', p: 0.2}
  - {op: gaussian_blur, name: 'views[0]/gaussian_blur#0', input: 'views[0]/grayscale#0', kernel_size: 3, sigma: {uniform: [0.1, 2]}, p: 0.5}
  - {op: normalize, name: 'views[0]/normalize#0', input: 'views[0]/gaussian_blur#0', stats: imagenet}
  - {op: random_resized_crop, name: 'views[1]/random_resized_crop#0', input: decoders.image#0, size: 16}
  - {op: flip, name: 'views[1]/flip#0', input: 'views[1]/random_resized_crop#0', horizontal: 1, p: 0.5}
  - {op: color_jitter, name: 'views[1]/color_jitter#0', input: 'views[1]/flip#0', brightness: [0.8], contrast: [0.8], saturation: [0.8], hue: [0.2], p: 0.8}
  - {op: grayscale, name: 'views[1]/grayscale#0', input: 'views[1]/color_jitter#0', p: 0.2}
  - {op: gaussian_blur, name: 'views[1]/gaussian_blur#0', input: 'views[1]/grayscale#0', kernel_size: 3, sigma: {uniform: [0.1, 2]}, p: 0.5}
  - {op: normalize, name: 'views[1]/normalize#0', input: 'views[1]/gaussian_blur#0', stats: imagenet}
outputs:
  views: ['views[0]/normalize#0', 'views[1]/normalize#0']
  labels: 'views[0]/normalize#0.labels'
