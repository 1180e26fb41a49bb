version: 1
settings:
  batch_size: 4
  seed: 7
  num_threads: 1
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: folders/train, random_shuffle: true}
  - {op: decoders.image, name: decoders.image#0, input: jpegs, downscale: true}
  - {op: resize, name: resize#0, input: decoders.image#0, resize_shorter: 16}
  - {op: center_crop, name: center_crop#0, input: resize#0, crop: 16}
  - {op: control.pick, name: images/pick, weights: [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]}
  - {op: brightness, name: images/0/brightness#0, input: center_crop#0}
  - {op: contrast, name: images/1/contrast#0, input: center_crop#0}
  - {op: exposure, name: images/2/exposure#0, input: center_crop#0}
  - {op: gamma_correction, name: images/3/gamma_correction#0, input: center_crop#0}
  - {op: hue, name: images/4/hue#0, input: center_crop#0}
  - {op: saturation, name: images/5/saturation#0, input: center_crop#0, saturation: {uniform: [0.3, 2.5]}}
  - {op: color_twist, name: images/6/color_twist#0, input: center_crop#0}
  - {op: color_temp, name: images/7/color_temp#0, input: center_crop#0}
  - {op: vignette, name: images/8/vignette#0, input: center_crop#0, vignette: {uniform: [1, 5]}}
  - {op: blur, name: images/9/blur#0, input: center_crop#0}
  - {op: pixelate, name: images/10/pixelate#0, input: center_crop#0}
  - {op: jitter, name: images/11/jitter#0, input: center_crop#0}
  - {op: snp_noise, name: images/12/snp_noise#0, input: center_crop#0, p_noise: {uniform: [0.01, 0.1]}}
  - {op: snow, name: images/13/snow#0, input: center_crop#0}
  - {op: rain, name: images/14/rain#0, input: center_crop#0}
  - {op: fog, name: images/15/fog#0, input: center_crop#0}
  - {op: rotate, name: images/16/rotate#0, input: center_crop#0}
  - {op: fish_eye, name: images/17/fish_eye#0, input: center_crop#0}
  - {op: control.select, name: images, input: [images/pick, images/0/brightness#0, images/1/contrast#0, images/2/exposure#0, images/3/gamma_correction#0, images/4/hue#0, images/5/saturation#0, images/6/color_twist#0, images/7/color_temp#0, images/8/vignette#0, images/9/blur#0, images/10/pixelate#0, images/11/jitter#0, images/12/snp_noise#0, images/13/snow#0, images/14/rain#0, images/15/fog#0, images/16/rotate#0, images/17/fish_eye#0]}
outputs:
  images: images
  labels: images.labels
