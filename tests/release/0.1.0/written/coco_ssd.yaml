version: 1
settings:
  batch_size: 4
  seed: 7
  num_threads: 1
nodes:
  - {op: readers.coco, name: [readers.coco#0, boxes, labels], file_root: flat, annotations_file: coco/train.json, skip_empty: true, random_shuffle: true}
  - {op: decoders.image, name: decoders.image#0, input: readers.coco#0}
  - {op: filter_boxes, name: filter_boxes#0, input: decoders.image#0, crowd: false}
  - {op: color_jitter, name: color_jitter#0, input: filter_boxes#0, brightness: [0.125], p: 0.5}
  - {op: color_jitter, name: color_jitter#1, input: color_jitter#0, contrast: [0.5], p: 0.5}
  - {op: color_jitter, name: color_jitter#2, input: color_jitter#1, saturation: [0.5], p: 0.5}
  - {op: color_jitter, name: color_jitter#3, input: color_jitter#2, hue: [0.05], p: 0.5}
  - {op: channel_shuffle, name: channel_shuffle#0, input: color_jitter#3, p: 0.5}
  - {op: zoom_out, name: zoom_out#0, input: channel_shuffle#0, scale: {uniform: [1, 4]}, fill_value: {image: [123.0, 117.0, 104.0], mask: null}, p: 0.5}
  - {op: ssd_random_crop, name: ssd_random_crop#0, input: zoom_out#0}
  - {op: resize, name: resize#0, input: ssd_random_crop#0, size: 32, antialias: false}
  - {op: flip, name: flip#0, input: resize#0, horizontal: 1, p: 0.5}
  - {op: filter_boxes, name: filter_boxes#1, input: flip#0, min_size: 1}
  - {op: normalize, name: images, input: filter_boxes#1, stddev: [255.0]}
outputs:
  images: images
  boxes: images.boxes
  labels: images.labels
