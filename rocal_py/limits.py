"""The sizes past which input is refused, before anything is allocated. All are well above real use."""

MAX_PIXELS = 2**28
"""In one image, decoded or computed: 16,384 × 16,384."""

MAX_SIDE = 2**20
"""Of a decoded image. Kernels keep sixteen rows of floats at hand, however few rows there are."""

MAX_YAML_BYTES = 2**20
MAX_YAML_DEPTH = 32
MAX_YAML_VALUES = 200_000
"""Counted with every alias expanded."""

MAX_NODES = 2_000

MAX_RECORD_BYTES = 2**30
"""In one record of a TFRecord, RecordIO or tar file."""
MAX_IMAGE_BYTES = 2**31
"""In the file of one image."""
MAX_UNPACKED_RATIO = 200
"""How many times its own size a compressed record file may unpack to, beyond its first 64 MiB."""
MAX_WINDOWS = 2**28
"""In one epoch of `readers.tiles`."""
MAX_KEYPOINTS = 4_096
"""On one object."""

LARGE_FILE_BYTES = 2**25
"""A larger file is read alone, and only once its start has shown that it is an image."""

MAX_AUDIO_VALUES = 2**28
"""In one signal that is decoded or computed at once: 4.6 hours of one channel at 16 kHz."""
MAX_AUDIO_BATCH_VALUES = 2**31
"""In one padded batch of signals."""
MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 100, 1_000_000
MAX_FFT_SIZE = 2**14

MAX_VIDEO_FRAMES = 2**21
"""In one video: 19 hours at 30 frames a second."""
MAX_FRAME_PIXELS = 2**26
"""In one frame of a video: 8,192 × 8,192."""
MAX_CLIP_FRAMES = 4_096
MAX_CLIP_PIXELS = 2**31
"""In all frames of one clip, at the size that they are stored in."""
MAX_CLIPS = 2**28
"""In one epoch."""
