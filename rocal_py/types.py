"""rocAL's enumerations, under rocAL's flat names. Text works too: "cubic", "nchw", "float16"."""

from enum import IntEnum


class Layout(IntEnum):
    """The order of an image's axes: channels last, or channels first."""

    NHWC = 0
    NCHW = 1


class OutputLayout(IntEnum):
    """The order of a batch's axes. F counts a clip's frames. For a clip, NHWC is NFHWC and NCHW is NFCHW."""

    NHWC = 0
    NCHW = 1
    NFHWC = 2
    NFCHW = 3
    NCFHW = 4


class DType(IntEnum):
    """The type of an image's numbers."""

    FLOAT32 = 0
    FLOAT16 = 1
    UINT8 = 2
    INT16 = 6
    UINT16 = 7
    BFLOAT16 = 8
    FLOAT = FLOAT32

    def numpy_name(self) -> str:
        """Returns the name that NumPy takes for this type."""
        if self is DType.BFLOAT16:
            import ml_dtypes  # noqa: F401 (it teaches NumPy the name, and can take most of a second)
        return self.name.lower()


class ColorFormat(IntEnum):
    """What a decoder gives. UNCHANGED is the file's own numbers, with all their bits and bands."""

    RGB = 0
    BGR = 1
    GRAY = 2
    RGB_PLANAR = 3
    UNCHANGED = 4
    GREY = GRAY


class Interpolation(IntEnum):
    """The filter of a resize or a warp."""

    NEAREST = 0
    LINEAR = 1
    CUBIC = 2
    LANCZOS = 3
    GAUSSIAN = 4
    TRIANGULAR = 5
    KAISER = 6
    AREA = 7
    NEAREST_NEIGHBOR = NEAREST
    BILINEAR = LINEAR
    BICUBIC = CUBIC


class ScalingMode(IntEnum):
    """How a resize fits an image to a size of another aspect ratio."""

    DEFAULT = 0
    STRETCH = 1
    NOT_SMALLER = 2
    NOT_LARGER = 3
    MIN_MAX = 4


class LastBatchPolicy(IntEnum):
    """What becomes of an epoch's incomplete last batch: filled with repeats, dropped, or left short."""

    FILL = 0
    DROP = 1
    PARTIAL = 2


class DecodeSize(IntEnum):
    """rocAL's ways to size its decode buffers. They are accepted, and have no effect."""

    MAX_SIZE = 0
    USER_GIVEN_SIZE = 1
    MOST_FREQUENT_SIZE = 2
    USER_GIVEN_SIZE_ORIG = 3
    MAX_SIZE_ORIG = 4


class Decoder(IntEnum):
    """rocAL's decoder libraries. They are accepted, and have no effect."""

    TJPEG = 0
    OPENCV = 1
    VIDEO_FFMPEG_SW = 2
    AUDIO_GENERIC = 3
    VIDEO_ROCDECODE = 4
    ROCJPEG = 5


class DecoderMode(IntEnum):
    """Where rocAL decodes videos. It is accepted, and has no effect."""

    HARDWARE = 0
    SOFTWARE = 1


class Device(IntEnum):
    """rocAL's devices, as its ops take them. They have no effect; see the setting `device`."""

    GPU = 0
    CPU = 1


class Memory(IntEnum):
    """rocAL's kinds of output memory. They are accepted, and have no effect."""

    HOST = 0
    DEVICE = 1
    PINNED = 2


class ExternalSourceMode(IntEnum):
    """What the items of an `external_source` are: paths, files' bytes, or pixels."""

    FNAME = 0
    RAW_COMPRESSED = 1
    RAW_UNCOMPRESSED = 2


class MissingComponents(IntEnum):
    """What the WebDataset reader does with a sample that lacks one of its files."""

    ERROR = 0
    SKIP = 1
    EMPTY = 2


class Border(IntEnum):
    """What `preemphasis_filter` takes to come before a waveform's first sample."""

    ZERO = 0
    CLAMP = 1
    REFLECT = 2


class MelScale(IntEnum):
    """The scale of a mel filter bank. Slaney's is linear below 1 kHz, and HTK's is logarithmic throughout."""

    SLANEY = 0
    HTK = 1
    MELSCALE_SLANEY = SLANEY
    MELSCALE_HTK = HTK


class OutOfBounds(IntEnum):
    """What `slice` does where it reaches outside a waveform."""

    PAD = 0
    TRIMTOSHAPE = 1
    ERROR = 2


class Status(IntEnum):
    """The result of one of rocAL's calls."""

    OK = 0
    CONTEXT_INVALID = 1
    RUNTIME_ERROR = 2
    UPDATE_PARAMETER_FAILED = 3
    INVALID_PARAMETER_TYPE = 4


NHWC, NCHW = Layout
NONE = None
NFHWC, NFCHW, NCFHW = OutputLayout.NFHWC, OutputLayout.NFCHW, OutputLayout.NCFHW
# Layouts of volumes and audio. A program may name them; an op refuses them.
NHW, NFT, NTF, NDHWC, NCDHW = "NHW", "NFT", "NTF", "NDHWC", "NCDHW"
FLOAT, FLOAT16, UINT8, INT16, UINT16, BFLOAT16 = DType
RGB, BGR, GRAY, RGB_PLANAR, UNCHANGED = ColorFormat
(
    NEAREST_NEIGHBOR_INTERPOLATION,
    LINEAR_INTERPOLATION,
    CUBIC_INTERPOLATION,
    LANCZOS_INTERPOLATION,
    GAUSSIAN_INTERPOLATION,
    TRIANGULAR_INTERPOLATION,
    KAISER_INTERPOLATION,
    AREA_INTERPOLATION,
) = Interpolation
(
    SCALING_MODE_DEFAULT,
    SCALING_MODE_STRETCH,
    SCALING_MODE_NOT_SMALLER,
    SCALING_MODE_NOT_LARGER,
    SCALING_MODE_MIN_MAX,
) = ScalingMode
LAST_BATCH_FILL, LAST_BATCH_DROP, LAST_BATCH_PARTIAL = LastBatchPolicy
MAX_SIZE, USER_GIVEN_SIZE, MOST_FREQUENT_SIZE, USER_GIVEN_SIZE_ORIG, MAX_SIZE_ORIG = DecodeSize
(
    DECODER_TJPEG,
    DECODER_OPENCV,
    DECODER_VIDEO_FFMPEG_SW,
    DECODER_AUDIO_GENERIC,
    DECODER_VIDEO_ROCDECODE,
    DECODER_ROCJPEG,
) = Decoder
HARDWARE_DECODE, SOFTWARE_DECODE = DecoderMode
GPU, CPU = Device
HOST_MEMORY, DEVICE_MEMORY, PINNED_MEMORY = Memory
EXTSOURCE_FNAME, EXTSOURCE_RAW_COMPRESSED, EXTSOURCE_RAW_UNCOMPRESSED = ExternalSourceMode
MISSING_COMPONENT_ERROR, MISSING_COMPONENT_SKIP, MISSING_COMPONENT_EMPTY = MissingComponents
ZERO, CLAMP, REFLECT = Border
MELSCALE_SLANEY, MELSCALE_HTK = MelScale
PAD, TRIMTOSHAPE, ERROR = OutOfBounds
OK, CONTEXT_INVALID, RUNTIME_ERROR, UPDATE_PARAMETER_FAILED, INVALID_PARAMETER_TYPE = Status
