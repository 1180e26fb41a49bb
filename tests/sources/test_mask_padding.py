import numpy as np
import pytest
from PIL import Image

import rocal_py as rp
from rocal_py import fn


@pytest.mark.parametrize(("ids", "padding"), [((3, 7), 255), ((0, 255), 0), ((0, 1), 0)])
def test_padding_is_ignored_unless_the_masks_are_binary(tmp_path, ids, padding):
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
        Image.fromarray(np.uint8([ids, ids])).save(tmp_path / folder / "a.png")
    with rp.Pipeline() as pipe:
        files, _ = fn.readers.paired(file_root=tmp_path / "images", mask_root=tmp_path / "masks")
        pipe.set_outputs(fn.center_crop(fn.decoders.image(files), crop=(2, 4), pad=0).mask)
    assert pipe.peek().mask[0, 0].tolist() == [padding, *ids, padding]


def test_binary_masks_in_a_voc_folder_are_padded_with_the_background(tmp_path):
    for folder in ("JPEGImages", "SegmentationClass"):
        (tmp_path / folder).mkdir()
        Image.fromarray(np.uint8([[0, 255]] * 2)).save(tmp_path / folder / "a.png")
    with rp.Pipeline() as pipe:
        files, _ = fn.readers.voc(tmp_path, task="segmentation", classes=["background", "road"])
        pipe.set_outputs(fn.center_crop(fn.decoders.image(files), crop=(2, 4), pad=0).mask)
    assert pipe.peek().mask[0, 0].tolist() == [0, 0, 255, 0]
