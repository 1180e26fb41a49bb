version: 1
settings:
  batch_size: 4
  seed: 7
  num_threads: 1
nodes:
  - {op: readers.coco, name: [readers.coco#0, boxes, labels], random_shuffle: true, annotations_file: coco/frames.json, file_root: flat}
  - {op: decoders.image, name: decoders.image#0, input: readers.coco#0}
  - {op: resize, name: resize#0, input: decoders.image#0, size: 16}
outputs:
  images: resize#0
  labels: resize#0.labels
