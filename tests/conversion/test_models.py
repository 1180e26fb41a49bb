"""A model's preprocessing converts to within 0.3 grey levels, with the same size and crop."""

import numpy as np
import PIL.Image
import pytest
import timm
import torch
import transformers

import rocal_py as rp
from rocal_py.conversion import declare
from tests.conversion.harness import scene

IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
PUBLISHED = {
    "ConvNext": {"size": {"shortest_edge": 224}, "crop_pct": 0.875, "resample": 3, **IMAGENET},  # resnet-50
    "Bit": {"size": {"shortest_edge": 256}, "crop_size": 224, "resample": 3, **IMAGENET},  # dinov2-small
}
"""The settings of models on the Hub, where they are not their class's defaults."""
SIZES = (75, 101), (333, 250), (61, 170)


def assert_close(ours, theirs, std):
    assert ours.shape == theirs.shape
    assert (ours - theirs).abs().mean() * 255 * np.mean(std) <= 0.3


def assert_same_preprocessing(processor):
    pipe = rp.convert(processor)
    for size in SIZES:
        image = PIL.Image.fromarray(scene(*size)["image"])
        theirs = processor(image, return_tensors="pt")["pixel_values"][0]
        assert_close(pipe(image), theirs, processor.image_std if processor.do_normalize else 1)


@pytest.mark.parametrize("backend", ["", "Pil"])
@pytest.mark.parametrize("model", declare.hugging_face)
def test_an_image_processor(model, backend):
    processor = getattr(transformers, f"{model}ImageProcessor{backend}")(**PUBLISHED.get(model, {}))
    assert_same_preprocessing(processor)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("ConvNext", {"size": {"shortest_edge": 384}}),
        ("CLIP", {"do_resize": False, "crop_size": 100, "do_normalize": False}),
        ("Detr", {"size": {"max_height": 90, "max_width": 120}, "pad_size": {"height": 128, "width": 128}}),
    ],
)
def test_a_processors_other_settings(model, settings):
    assert_same_preprocessing(getattr(transformers, f"{model}ImageProcessor")(**settings))


def test_detrs_sizes_are_the_processors():
    from transformers.image_transforms import get_size_with_aspect_ratio

    sizes = np.random.default_rng(0).integers(20, 200, (400, 2)).tolist()
    with rp.Pipeline(batch_size=len(sizes)) as pipe:
        image, _ = rp.fn.readers.dataset([np.zeros((*size, 1), np.uint8) for size in sizes])
        pipe.set_outputs(rp.fn.resize(image, resize_shorter=80, max_size=133, rounding="detr").sizes)
    assert next(pipe.batches())[0].tolist() == [
        [*get_size_with_aspect_ratio(size, 80, 133)] for size in sizes
    ]


@pytest.mark.filterwarnings("ignore::rocal_py.ConversionWarning")
def test_detr_gets_its_padding_and_labels():
    from pycocotools.coco import COCO

    processor = transformers.DetrImageProcessor(size={"shortest_edge": 96, "longest_edge": 140})
    pipe = rp.convert(
        processor,
        rp.sample_data(),
        reader="coco",
        annotations_file=rp.sample_annotations(),
        batch_size=4,
    )
    ours = next(iter(pipe.loader(as_dict=True)))
    coco = COCO(rp.sample_annotations())
    ids = [int(target["image_id"]) for target in ours["labels"]]
    images = [PIL.Image.open(rp.sample_data() / coco.imgs[id]["file_name"]) for id in ids]
    annotations = [{"image_id": id, "annotations": coco.imgToAnns[id]} for id in ids]
    theirs = processor(images, annotations=annotations, return_tensors="pt")
    assert ours.keys() == theirs.keys()
    assert_close(ours["pixel_values"], theirs["pixel_values"], processor.image_std)
    assert torch.equal(ours["pixel_mask"], theirs["pixel_mask"])
    for own, image, objects in zip(ours["labels"], images, annotations, strict=True):
        (expected,) = processor(image, annotations=objects, return_tensors="pt")["labels"]  # with no padding
        for key in "boxes", "class_labels", "size", "orig_size":
            torch.testing.assert_close(own[key], expected[key])


def test_an_unknown_processor_is_refused():
    with pytest.raises(rp.GraphError, match="DonutImageProcessor cannot be converted"):
        rp.convert(transformers.DonutImageProcessor())


@pytest.mark.parametrize("name", ["resnet50.a1_in1k", "vit_base_patch16_224", "vit_small_patch14_dinov2"])
def test_a_timm_model_and_its_data_config(name):
    with torch.device("meta"):
        model = timm.create_model(name)
    config = timm.data.resolve_model_data_config(model)
    pipe, transform = rp.convert(model), timm.data.create_transform(**config)
    assert rp.convert(config).to_yaml() == pipe.to_yaml()
    for size in SIZES:
        image = PIL.Image.fromarray(scene(*size)["image"])
        assert_close(pipe(image), transform(image), config["std"])
