# OpenCLIP's training recipe, on WebDataset shards of images and captions: a mild bicubic crop, and no flip.
version: 2
vars:
  data: null  # tar files: a folder, a pattern, or a range such as data/{00000..00999}.tar
  subset: ""  # which split to read, if `data` holds several
  split: ""  # train or val, to hold out a part of the data
  val_fraction: 0.1
  mean: ""  # with `std`, in 0–255 units; by default CLIP's
  std: ""
  size: 224
  area: [0.9, 1.0]
  text: txt  # the caption's field, such as json.caption
  tokenizer: ""  # open_clip's, Hugging Face's, or any function of a list of captions; by default they stay text
settings:
  last_batch_policy: drop
nodes:
  - {op: readers.webdataset, path: $data, label_key: "", random_shuffle: true,
     subset: $subset, split: $split, val_fraction: $val_fraction}
  - {op: decoders.image, downscale: true}
  - {op: random_resized_crop, size: $size, random_area: $area, interpolation_type: cubic}
  - {op: normalize, name: images, stats: clip, mean: $mean, stddev: $std}
  - {op: field, name: texts, key: $text, map: $tokenizer, batched: true}
outputs: [images, texts]
