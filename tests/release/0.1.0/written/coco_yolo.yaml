version: 1
settings:
  batch_size: 4
  seed: 7
  num_threads: 1
nodes:
  - {op: readers.coco, name: [readers.coco#0, boxes, labels], file_root: flat, annotations_file: coco/train.json, random_shuffle: true}
  - {op: decoders.image, name: decoders.image#0, input: readers.coco#0, downscale: true}
  - {op: filter_boxes, name: filter_boxes#0, input: decoders.image#0, crowd: false}
  - {op: resize, name: resize#0, input: filter_boxes#0, resize_longer: 32}
  - {op: mosaic, name: mosaic#0, input: resize#0, size: 64, fill_value: {image: [114.0], mask: null}, p: {piecewise: {-1: 1, 290: 0}, by: epoch}}
  - {op: affine, name: affine#0, input: mosaic#0, size: 32, scale: {uniform: [0.5, 1.5]}, translate_x: {uniform: [-0.1, 0.1]}, translate_y: {uniform: [-0.1, 0.1]}, fill_value: {image: [114.0], mask: null}}
  - {op: filter_boxes, name: filter_boxes#1, input: affine#0, min_size: 2, min_visibility: 0.1, max_aspect_ratio: 100}
  - {op: hsv_gain, name: hsv_gain#0, input: filter_boxes#1, hue: {uniform: [0.985, 1.015]}, saturation: {uniform: [0.3, 1.7]}, value: {uniform: [0.6, 1.4]}}
  - {op: flip, name: flip#0, input: hsv_gain#0, horizontal: 1, p: 0.5}
  - {op: normalize, name: images, input: flip#0, stddev: [255.0]}
outputs:
  images: images
  boxes: images.boxes
  labels: images.labels
