"""What people write out of habit from other libraries either works, or leads to our spelling."""

import re

import numpy as np
import pytest
import torch
from torchvision.transforms import v2

import rocal_py as rp
from rocal_py import GraphError, fn
from rocal_py.ops import hints
from rocal_py.ops.declare import OPS
from tests.ops.harness import pictures, pipeline, run

IMAGES = pictures(12, 16, count=4)


def error_for(name):
    with pytest.raises(GraphError) as raised:
        getattr(fn, name)
    return str(raised.value)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("RandomHorizontalFlip", "`flip` with `horizontal: 1, p: 0.5`"),
        ("horizontal_flip", "`flip` with `horizontal: 1, p: 0.5`"),
        ("ShiftScaleRotate", "`affine` with"),
        ("to_tensor", "`divide` with `value: 255"),
        ("RandomCrop", "`position: random`"),
        ("Crop", "write `crop`."),
        ("ColorJitter", "write `color_jitter`."),
        ("RandomSolarize", "write `solarize`."),
        ("coco", "write `readers.coco`"),
        ("rezise", "did you mean 'resize'"),
        ("qqqq", "`rocal-py ops` lists"),
    ],
)
def test_an_unknown_op_leads_to_ours(name, advice):
    assert advice in error_for(name)


def test_an_op_that_cites_a_class_is_the_op_for_it():
    known = {"trim": "Cuts strips, as Albumentations' `CropAndPad`.", "pad": "Pads."}
    assert hints.op_hint("A.CropAndPad", known).startswith("; write `trim`. `rp.convert`")


def test_every_class_of_torchvision_leads_to_convert_and_none_to_a_list():
    for message in map(error_for, filter(lambda name: name[0].isupper(), dir(v2))):
        assert "`rp.convert`" in message
        assert len(message) < 300


def test_the_advice_names_only_ops_and_arguments_that_exist():
    words = {*OPS, "one_of", "some_of", "fn.random.coin_flip"}
    words |= {name for op in OPS.values() for name in op.arguments}
    for advice in hints._SPELLINGS.values():
        assert {*re.findall(r"`([\w.]+)[`:]", advice)} <= words


def test_a_file_gets_the_same_advice_with_its_line(tmp_path):
    (file := tmp_path / "p.yaml").write_text(
        "nodes:\n- {op: readers.file}\n- {op: HorizontalFlip}\noutputs: [x]"
    )
    with pytest.raises(GraphError, match=r"p.yaml:3: unknown op 'HorizontalFlip'; write `flip`"):
        rp.load(file)


@pytest.mark.parametrize(
    ("op", "theirs", "ours"),
    [
        ("random_resized_crop", "scale", "random_area"),
        ("random_erase", "ratio", "random_aspect_ratio"),
        ("random_erase", "value", "fill_value"),
        ("affine", "degrees", "angle"),
        ("resize", "interpolation", "interpolation_type"),
        ("center_crop", "height", "size"),
        ("normalize", "std", "stddev"),
    ],
)
def test_an_unknown_argument_leads_to_ours(op, theirs, ours):
    with pytest.raises(GraphError, match=f"unknown argument '{theirs}'; here that is `{ours}`"):
        run(IMAGES, lambda x: getattr(fn, op)(x, **{theirs: 1}))


@pytest.mark.parametrize(
    ("op", "usual", "own"),
    [
        ("center_crop", {"size": 20, "fill_value": 9}, {"crop": 20, "pad": 9}),
        ("random_erase", {"fill_value": 9}, {"fill": 9}),
        ("blur", {"kernel_size": 5}, {"window_size": 5}),
        ("crop_mirror_normalize", {"stddev": 9}, {"std": 9}),
    ],
)
def test_an_idea_has_its_usual_name_on_every_op(op, usual, own):
    first, second = (
        run(IMAGES, lambda x, given=given: getattr(fn, op)(x, **given)) for given in (usual, own)
    )
    assert np.array_equal(first, second)
    with pytest.raises(GraphError, match="are one argument"):
        run(IMAGES, lambda x: getattr(fn, op)(x, **usual, **own))


def test_a_pipeline_iterates_as_its_loader_does():
    pipe = pipeline(IMAGES, fn.nop, batch_size=3)
    for epoch in range(2):
        batches = list(pipe)
        assert [batch.info.epoch for batch in batches] == [epoch] * 2
        assert np.array_equal(torch.cat([batch["images"] for batch in batches]), IMAGES)
    with pytest.raises(KeyError, match="did you mean 'images'"):
        batches[0]["image"]


def test_a_dataloaders_arguments_say_where_they_belong():
    pipe = pipeline(IMAGES, fn.nop, batch_size=3)
    assert pipe.loader(batch_size=3).batch_size == 3
    with pytest.raises(GraphError, match="give `batch_size=64` to `Pipeline`"):
        pipe.loader(batch_size=64)
    with pytest.raises(GraphError, match="give `random_shuffle=True` to the reader"):
        pipe.loader(shuffle=True)
    with pytest.raises(TypeError, match="did you mean 'as_dict'"):
        pipe.loader(asdict=True)
