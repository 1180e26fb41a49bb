"""The recipe `clip`, and the vars that let any recipe be fine-tuned with."""

import io
import tarfile

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms import v2

import rocal_py as rp
from rocal_py.engine.executors.auto import _contents
from rocal_py.graph.files import shipped
from rocal_py.samples.layouts import sample_arrays, sample_pairs, sample_shards, sample_voc
from tests.helpers import AUDIO_RECIPES, fingerprints, ids
from tests.sources import writers

MEAN, STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


@pytest.fixture(scope="module")
def parts():
    with tarfile.open(sample_shards() / "00000.tar") as tar:
        return [(member.name, tar.extractfile(member).read()) for member in tar][:36]


@pytest.fixture(scope="module")
def shard(parts, tmp_path_factory):
    """Twelve samples. Sample k has the caption of k + 1 words, but sample 5 has none."""
    members = [
        (name, b"word " * (k // 3 + 1) if name.endswith("txt") else data)
        for k, (name, data) in enumerate(parts)
        if k != 17
    ]
    return writers.write_members(tmp_path_factory.mktemp("clip") / "a.tar", members)


def clip(shard, **overrides):
    settings = {"batch_size": 4, "seed": 0, "size": 32, "on_error": "skip", "max_error_rate": 0.5}
    return rp.load("clip", data=shard, **settings | overrides)


def hugging_face_tokenizer():
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({"<pad>": 0, "word": 1}, "<pad>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    return PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", model_max_length=8)


def test_the_images_are_torchvisions_and_the_captions_text(shard, parts):
    batches = [*clip(shard, size=160).loader()]
    assert sorted(ids(batches)) == [k for k in range(12) if k != 5]
    finish = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)])
    for batch in batches:
        windows = batch.info.draws["random_resized_crop#0.window"]
        for image, text, sample, window in zip(*batch, batch.info.ids, windows, strict=True):
            crop = Image.open(io.BytesIO(parts[3 * sample][1])).convert("RGB").crop(window.round().tolist())
            assert (image - finish(crop.resize((160, 160), Image.BICUBIC))).abs().mean() < 0.01
            assert text == "word " * (sample + 1)


@pytest.mark.parametrize("executor", ["threads", "processes"])
def test_tokens(shard, executor):
    class Note:
        """Like a class in the user's script, plain pickle cannot find it."""

        def __init__(self, text):
            self.length = len(text.split())

    def like_open_clip(texts):
        return torch.tensor([[len(text.split())] * 77 for text in texts])

    def anything(texts):
        return [(Note(text), {1, 2}, float("nan"), np.array(["é"]), b"x", None) for text in texts]

    for batch in clip(shard, tokenizer=like_open_clip, executor=executor, num_threads=1).loader():
        assert batch.texts.tolist() == [[sample + 1] * 77 for sample in batch.info.ids]
    pipe = clip(shard, tokenizer=anything, executor=executor, num_threads=1)
    batch = next(pipe.batches())
    assert [row[0].length for row in batch.texts if type(row[0]) is Note] == [*batch.info.ids + 1]
    assert _contents(batch.texts) == _contents(anything(["word " * (k + 1) for k in batch.info.ids]))
    assert _contents(batch.texts) != _contents(anything(["word"] * len(batch.texts)))


def test_a_hugging_face_tokenizer_pads_and_truncates(shard):
    tokenizer = hugging_face_tokenizer()
    for batch in clip(shard, tokenizer=tokenizer, num_threads=2).loader():
        texts = ["word " * (sample + 1) for sample in batch.info.ids]
        expected = tokenizer(texts, padding="max_length", truncation=True, return_tensors="pt")
        torch.testing.assert_close(batch.texts, dict(expected))


def small(recipe, **overrides):
    samples = {"clip": sample_shards, "voc_segmentation": sample_voc}
    samples |= dict.fromkeys(["kinetics_train", "kinetics_val"], rp.sample_videos)
    samples |= dict.fromkeys(AUDIO_RECIPES, rp.sample_sounds)
    data = {"data": samples.get(recipe, rp.sample_data)()}
    if recipe == "cifar10":
        data = dict(zip(("images", "labels"), sample_arrays(), strict=True))
    elif recipe == "super_resolution":
        data = dict(zip(("data", "targets"), sample_pairs(), strict=True))
    elif recipe.startswith("coco"):
        data["annotations"] = rp.sample_annotations()
    return rp.load(recipe, **data, batch_size=2, seed=0, **overrides).build()


@pytest.mark.parametrize("recipe", shipped("pipelines"))
def test_every_recipe_takes_a_split_and_statistics(recipe):
    statistics = (
        {} if recipe in {"rocal_effects", *AUDIO_RECIPES} else {"mean": [10, 20, 30], "std": [40, 50, 60]}
    )
    whole, train, val = (
        small(recipe, split=split, val_fraction=0.3 if split else 0.1, **statistics)
        for split in (None, "train", "val")
    )
    pools = [pipe.session.sampler.pool.tolist() for pipe in (whole, train, val)]
    assert sorted(pools[1] + pools[2]) == pools[0]
    assert pools[2]
    assert abs(len(pools[2]) - 0.3 * len(pools[0])) < 3 * (0.3 * 0.7 * len(pools[0])) ** 0.5  # binomial
    for format in whole.formats.values() if statistics else ():
        assert (format.mean, format.std) == ((10, 20, 30), (40, 50, 60))


def test_statistics_replace_the_recipes_own():
    mean, std = ([255 * value for value in values] for values in (MEAN, STD))
    assert fingerprints(small("clip", size=8, mean=mean, std=std).loader()) == fingerprints(
        small("clip", size=8).loader()
    )
    with pytest.raises(rp.GraphError, match="both a mean and a deviation"):
        small("imagenet_val", mean=mean)
