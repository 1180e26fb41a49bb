"""Class labels. They travel with the image, so that an op that mixes images can mix them too."""

from typing import Annotated, cast

import numpy as np

from rocal_py.arguments import Within
from rocal_py.lowering.annotations.instances import instances_of
from rocal_py.lowering.annotations.labels import Labels, class_count, one_hot_rows
from rocal_py.lowering.chunk import Chunk, Column
from rocal_py.lowering.image import Image
from rocal_py.ops.declare import op

ClassCount = Annotated[int, Within(0, 2**24)]
"""0 takes the number from the data set."""


@op(role="accessor")
def labels(image: Image) -> Column:
    """Gives the label of each image; after `mixup` or `cutmix`, a float32 weight for each class.

    For an image with boxes, it gives the label of each box.
    """
    if "instances" in image.annotations:
        instances = instances_of(image)
        return Column(instances.split(instances.rows.labels))
    return Column(cast(Labels, image.annotations["labels"]).output())


@op
def one_hot(labels: Column, *, chunk: Chunk, num_classes: ClassCount = 0) -> Column:
    """Turns each class label k into a row of int32 zeros with a 1 at k.

    A row has `num_classes` entries; 0 takes that number from the data set's class names. A label that is not
    one of those classes is an error.
    """
    return Column(one_hot_rows(labels.rows, class_count(chunk, num_classes)).astype(np.int32))
