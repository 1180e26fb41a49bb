"""The job `clip`: its shards, as img2dataset writes them, and its check."""

import dataclasses
import json
import random
import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.loaders.checks import grey_levels, require, write_probe
from benchmarks.loaders.data import list_pictures
from benchmarks.loaders.tokenizer import CONTEXT, WORDS, Tokenizer
from benchmarks.loaders.work import OpenLoader, Work

CLIP_MEAN = np.array([0.48145466, 0.4578275, 0.40821073], np.float32)
CLIP_STD = np.array([0.26862954, 0.26130258, 0.27577711], np.float32)


def write_shards(work: Work) -> list[str]:
    """A shard for each worker. A caption is the picture's label and a dozen words."""
    from webdataset import TarWriter

    folder = Path(tempfile.mkdtemp(dir=work.scratch))
    pictures = list_pictures(work.folder)
    random.Random(0).shuffle(pictures)
    shards = [str(folder / f"{number:05}.tar") for number in range(work.threads)]
    for number, shard in enumerate(shards):
        with open(shard, "wb", 2**20) as file, TarWriter(file) as tar:
            for key, (path, label) in [*enumerate(pictures)][number :: len(shards)]:
                caption = " ".join([str(label), *WORDS[12 * key % (len(WORDS) - 12) :][:12]])
                facts = json.dumps({"caption": caption, "url": path.name, "status": "success"}).encode()
                tar.write({"__key__": f"{key:09}", "jpg": path.read_bytes(), "json": facts, "txt": caption})
    return shards


def check_clip(open_loader: OpenLoader, work: Work) -> str:
    """Read the crops back, as `check_random_crops` does, and decode each picture's label from its tokens."""
    probe = dataclasses.replace(work, folder=write_probe(Path(tempfile.mkdtemp(dir=work.scratch))))
    batches = [
        (grey_levels(images[:, :, 28::168, 28::168], CLIP_MEAN, CLIP_STD), tokens.clone())
        for images, tokens in open_loader(probe)
    ]
    points, tokens = (torch.cat(column) for column in zip(*batches, strict=True))
    red, green, blue = points.unbind(1)
    areas = (red[:, 0, 1] - red[:, 0, 0]) * (green[:, 1, 0] - green[:, 0, 0]) / (255 * 168 / 224) ** 2

    require(tokens.shape[1:] == (CONTEXT,), f"the tokens have the shape {tuple(tokens.shape)}")
    labels = torch.tensor([int(text.split()[0]) for text in Tokenizer().bpe.decode_batch(tokens.tolist())])
    require(bool((blue[:, 0, 0] - 32 * labels - 16).abs().max() < 4), "captions do not follow their pictures")
    require(areas.min() > 0.85, f"a crop is flipped, or covers only {areas.min():.0%} of the picture")
    require(areas.std() > 0.015, "the crops do not vary")
    return f"area {areas.mean():.0%}, captions match"
