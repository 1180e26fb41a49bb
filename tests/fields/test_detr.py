"""Batches for Hugging Face's DETR, against its own image processor and in its Trainer."""

import functools

import pytest
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal

from rocal_py import fn
from tests.fields.scenes import over, scene

FIELDS = {"image": "image", "boxes": "boxes", "labels": "labels"}
ITEMS = [
    {
        "image": scene(k)["image"][: 24 - 8 * (k % 2), : 16 + 16 * (k % 2)],
        "boxes": [[2, 4, 9, 12]],
        "labels": [k],
        "image_id": 70 + k,
    }
    for k in range(4)
]


def detr(image):
    image = fn.pad_batch(fn.normalize(fn.resize(image, resize_shorter=48), stats="imagenet"))
    return {"pixel_values": image, "pixel_mask": image.pixel_mask, "labels": image.detr_targets}


@pytest.mark.parametrize("through", ["loader", "collate"])
def test_a_batch_equals_the_image_processors(through):
    annotations = [
        {
            "image_id": 70 + k,
            "annotations": [{"bbox": [2, 4, 7, 8], "category_id": k, "area": 56, "iscrowd": 0}],
        }
        for k in range(4)
    ]
    processor = transformers.DetrImageProcessor(size={"shortest_edge": 48, "longest_edge": 1333})
    images = [item["image"] for item in ITEMS]
    theirs = processor(images, annotations, return_tensors="pt")
    pipe = over(ITEMS, detr, fields=FIELDS)
    ours = next(iter(pipe.loader(as_dict=True))) if through == "loader" else pipe.collate(ITEMS, outputs=True)
    assert_allclose(ours["pixel_values"], theirs["pixel_values"], atol=0.02)
    assert_array_equal(ours["pixel_mask"], theirs["pixel_mask"], strict=True)
    for k, target in enumerate(ours["labels"]):
        # In a padded batch the processor divides by the padded size, which is not what the model predicts.
        (unpadded,) = processor(images[k], annotations[k], return_tensors="pt")["labels"]
        torch.testing.assert_close(target, dict(unpadded))


def test_the_pixel_mask_follows_later_geometry():
    def outputs(image):
        return {"mask": fn.flip(fn.resize(fn.pad(image, left=16), size=(2, 4)), horizontal=1).pixel_mask}

    assert over(ITEMS[:1], outputs, fields=FIELDS).sample(0).mask.tolist() == [[1, 1, 0, 0]] * 2


def test_the_trainer_takes_collate(tmp_path):
    backbone = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1], out_indices=[1])
    small = {
        "d_model": 16,
        "encoder_layers": 1,
        "decoder_layers": 1,
        "encoder_ffn_dim": 8,
        "decoder_ffn_dim": 8,
    }
    model = transformers.DetrForObjectDetection(
        transformers.DetrConfig(backbone_config=backbone, num_queries=2, num_labels=4, **small)
    )
    arguments = transformers.TrainingArguments(
        tmp_path,
        per_device_train_batch_size=2,
        max_steps=2,
        use_cpu=True,
        remove_unused_columns=False,
        save_strategy="no",
    )
    collate = functools.partial(over(None, detr).collate, outputs=True)
    result = transformers.Trainer(model, arguments, data_collator=collate, train_dataset=ITEMS).train()
    assert 0 < result.training_loss < 100
