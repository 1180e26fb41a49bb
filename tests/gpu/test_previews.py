"""Previews of a `device: cuda` pipeline show what its loader gives."""

import numpy as np
from PIL import Image

import rocal_py as rp
from tests.explore.looking import Page, tiles
from tests.gpu.comparing import assert_all_on_gpu
from tests.ops.harness import pictures


def test_previews_match_the_gpus_batch_and_use_up_no_epoch(tmp_path):
    (folder := tmp_path / "data" / "class").mkdir(parents=True)
    for number, pixels in enumerate(pictures(16, 20, count=2, seed=0)):
        Image.fromarray(pixels).save(folder / f"{number}.png")
    pipe = rp.load("imagenet_train", data=folder.parent, size=8, batch_size=2, seed=1, device="cuda")
    assert "random_resized_crop" in Page(pipe._repr_svg_()).texts
    assert "Passes over memory" in pipe.explain()
    assert len(pipe.show(3, sample=1).cards) == len(pipe.show(nodes=True).cards) == 3
    panel = pipe.explore(2)
    panel.nodes["images: crop_mirror_normalize"].rows["mirror weight of 0"].slider.value = 0
    sheet = pipe.show(2)
    assert panel.images.value == sheet._repr_html_()
    panel.path.value = str(tmp_path / "tuned.yaml")
    panel.save.click()
    assert rp.load(panel.path.value).settings.device == "cuda"

    images, _ = next(iter(pipe.loader()))
    assert_all_on_gpu(pipe)
    for tile, image in zip(tiles(sheet), images.cpu().numpy(), strict=True):
        delivered = pipe.formats["images"].to_pixels(image).astype(int)
        assert np.abs(tile[::12, ::12] - delivered).max() <= 1  # a preview enlarges 8 pixels to 96
