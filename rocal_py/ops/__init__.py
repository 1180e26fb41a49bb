"""The ops that users call, one module for each family. Importing this package declares them all."""

from rocal_py.ops import (  # noqa: F401
    anchors,
    annotations,
    arithmetic,
    autoaugment,
    blur,
    clips,
    color,
    control,
    decoders,
    detection,
    effects,
    erase,
    fields,
    labels,
    mixing,
    mosaic,
    normalize,
    python,
    whitening,
)
from rocal_py.ops.audio import augmentations, spectrograms, variants, waveforms  # noqa: F401
from rocal_py.ops.geometry import crop, distort, dropout, flip_pad, object_crops, resize, resize_crop, warp  # noqa: F401
from rocal_py.ops.readers import annotated, files, mix, pixels, recordings, records, video  # noqa: F401
