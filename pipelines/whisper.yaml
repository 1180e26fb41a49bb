# Whisper's own preprocessing: the first 30 s of each recording, as 3,000 frames of log-mels.
version: 2
vars:
  data: null  # a folder of recordings at any depth
  subset: ""  # which split to read, if `data` holds several
  split: ""  # train or val, to hold out a part of the data
  val_fraction: 0.1
  mels: 80  # large-v3 and its turbo take 128
nodes:
  - {op: readers.audio, file_root: $data, label_column: "", subset: $subset, split: $split, val_fraction: $val_fraction}
  - {op: decoders.audio, sample_rate: 16000, downmix: true}
  - {op: log_mel, name: input_features, preset: whisper, nfilter: $mels}
outputs: {input_features: input_features, lengths: input_features.lengths}
