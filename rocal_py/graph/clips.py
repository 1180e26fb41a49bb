"""What is special about a graph whose reader gives clips."""

from dataclasses import replace

from rocal_py.errors import GraphError
from rocal_py.graph.nodes import Node
from rocal_py.lowering.color import luma_channel
from rocal_py.lowering.decode import arranged
from rocal_py.lowering.image import Image
from rocal_py.ops.declare import OPS
from rocal_py.types import ColorFormat, Layout


def finished(clips: Image, reader: Node) -> Image:
    """Returns a reader's RGB clips after its `image_type`, and any arguments of `resize` that it has."""
    resize = OPS["resize"]
    if sizing := {name: value for name, value in reader.constants.items() if name in resize.own_arguments}:
        clips = resize.function(clips, **sizing)
    image_type = reader.constants["image_type"]
    if image_type is ColorFormat.UNCHANGED:
        raise GraphError("`image_type` is rgb, bgr, rgb_planar or gray")
    if image_type is ColorFormat.GRAY:  # rocAL gives it as planes
        grey = luma_channel(clips)
        return replace(grey, format=replace(grey.format, layout=Layout.NCHW))
    return arranged(clips, image_type)
