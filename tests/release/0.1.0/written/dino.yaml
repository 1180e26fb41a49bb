version: 1
settings:
  batch_size: 4
  seed: 7
  num_threads: 1
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: flat, random_shuffle: true}
  - {op: decoders.image, name: photo, input: jpegs, downscale: true}
  - {op: random_resized_crop, name: first/random_resized_crop#0, input: photo, size: 32, random_area: [0.32, 1.0], interpolation_type: cubic}
  - {op: flip, name: first/flip#0, input: first/random_resized_crop#0, horizontal: 1, p: 0.5}
  - {op: color_jitter, name: first/color_jitter#0, input: first/flip#0, brightness: [0.4], contrast: [0.4], saturation: [0.2], hue: [0.1], p: 0.8}
  - {op: grayscale, name: first/grayscale#0, input: first/color_jitter#0, p: 0.2}
  - {op: gaussian_blur, name: first/gaussian_blur#0, input: first/grayscale#0, sigma: {uniform: [0.1, 2]}, p: 1}
  - {op: solarize, name: first/solarize#0, input: first/gaussian_blur#0, threshold: 128, p: 0}
  - {op: normalize, name: first/normalize#0, input: first/solarize#0, stats: imagenet}
  - {op: random_resized_crop, name: second/random_resized_crop#0, input: photo, size: 32, random_area: [0.32, 1.0], interpolation_type: cubic}
  - {op: flip, name: second/flip#0, input: second/random_resized_crop#0, horizontal: 1, p: 0.5}
  - {op: color_jitter, name: second/color_jitter#0, input: second/flip#0, brightness: [0.4], contrast: [0.4], saturation: [0.2], hue: [0.1], p: 0.8}
  - {op: grayscale, name: second/grayscale#0, input: second/color_jitter#0, p: 0.2}
  - {op: gaussian_blur, name: second/gaussian_blur#0, input: second/grayscale#0, sigma: {uniform: [0.1, 2]}, p: 0.1}
  - {op: solarize, name: second/solarize#0, input: second/gaussian_blur#0, threshold: 128, p: 0.2}
  - {op: normalize, name: second/normalize#0, input: second/solarize#0, stats: imagenet}
  - {op: random_resized_crop, name: 'local[0]/random_resized_crop#0', input: photo, size: 16, random_area: [0.05, 0.32], interpolation_type: cubic}
  - {op: flip, name: 'local[0]/flip#0', input: 'local[0]/random_resized_crop#0', horizontal: 1, p: 0.5}
  - {op: color_jitter, name: 'local[0]/color_jitter#0', input: 'local[0]/flip#0', brightness: [0.4], contrast: [0.4], saturation: [0.2], hue: [0.1], p: 0.8}
  - {op: grayscale, name: 'local[0]/grayscale#0', input: 'local[0]/color_jitter#0', p: 0.2}
  - {op: gaussian_blur, name: 'local[0]/gaussian_blur#0', input: 'local[0]/grayscale#0', sigma: {uniform: [0.1, 2]}, p: 0.5}
  - {op: solarize, name: 'local[0]/solarize#0', input: 'local[0]/gaussian_blur#0', threshold: 128, p: 0}
  - {op: normalize, name: 'local[0]/normalize#0', input: 'local[0]/solarize#0', stats: imagenet}
  - {op: random_resized_crop, name: 'local[1]/random_resized_crop#0', input: photo, size: 16, random_area: [0.05, 0.32], interpolation_type: cubic}
  - {op: flip, name: 'local[1]/flip#0', input: 'local[1]/random_resized_crop#0', horizontal: 1, p: 0.5}
  - {op: color_jitter, name: 'local[1]/color_jitter#0', input: 'local[1]/flip#0', brightness: [0.4], contrast: [0.4], saturation: [0.2], hue: [0.1], p: 0.8}
  - {op: grayscale, name: 'local[1]/grayscale#0', input: 'local[1]/color_jitter#0', p: 0.2}
  - {op: gaussian_blur, name: 'local[1]/gaussian_blur#0', input: 'local[1]/grayscale#0', sigma: {uniform: [0.1, 2]}, p: 0.5}
  - {op: solarize, name: 'local[1]/solarize#0', input: 'local[1]/gaussian_blur#0', threshold: 128, p: 0}
  - {op: normalize, name: 'local[1]/normalize#0', input: 'local[1]/solarize#0', stats: imagenet}
outputs:
  views: [first/normalize#0, second/normalize#0, 'local[0]/normalize#0', 'local[1]/normalize#0']
  labels: first/normalize#0.labels
