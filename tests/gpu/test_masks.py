"""Instance masks in the packed form that the GPU unpacks."""

import numpy as np
import pytest

from rocal_py.lowering.annotations.mask_codes import add_mask, coded_masks


@pytest.mark.parametrize(("objects", "dtype"), [(0, "uint8"), (8, "uint8"), (9, "int32")])
def test_coded_masks_unpack_to_the_masks(objects, dtype):
    """Every set of objects shares some pixel, so 8 objects have all the codes that a byte holds."""
    masks = np.arange(512).reshape(16, 32) >> np.arange(objects)[:, None, None] & 1 == 1
    codes, parents, planes = np.zeros((16, 32), np.int32), [0], [-1]
    for number, mask in enumerate(masks):
        added = add_mask(mask, codes, 0, 0, len(parents))
        parents += added.tolist()
        planes += [number] * len(added)
    coded = coded_masks(codes, np.array(parents), np.array(planes), objects)
    assert coded.codes.dtype == dtype
    assert np.array_equal(coded.members[:, coded.codes], masks)
