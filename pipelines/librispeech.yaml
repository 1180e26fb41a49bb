# Speech recognition on LibriSpeech: speed perturbation, 80 log-mels and SpecAugment, with the transcripts.
version: 2
vars:
  data: null  # a folder of recordings at any depth, such as train-clean-100
  subset: ""  # which split to read, if `data` holds several
  split: ""  # train or val, to hold out a part of the data
  val_fraction: 0.1
  length_buckets: 1  # more of them put recordings of about one length in a batch
parameters:
  speed: {values: [0.9, 1.0, 1.1], frequencies: [1, 1, 1]}
nodes:
  - {op: readers.audio, file_root: $data, label_column: "", subset: $subset, random_shuffle: true,
     length_buckets: $length_buckets, split: $split, val_fraction: $val_fraction}
  - {op: decoders.audio, sample_rate: 16000, downmix: true}
  - {op: speed, factor: $speed}
  - {op: log_mel, nfilter: 80, window_step: 160}
  - {op: spec_augment, name: features}
outputs: {features: features, lengths: features.lengths, text: features.fields.text}
