"""Records what a release writes, for later ones to open: `python -m tests.release.record FOLDER`.

Run it once, on the released code. A recording is never made again.
"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

import rocal_py as rp
from rocal_py import fn
from rocal_py.graph.files import shipped
from tests.release.datasets import write_datasets

SETTINGS = {"batch_size": 4, "seed": 7, "num_threads": 1}
FOLDERS = {"data": "folders/train"}
COCO = {"data": "flat", "annotations": "coco/train.json", "size": 32}
RECIPES = {
    **{name: {**FOLDERS, "size": 16} for name in ("deit", "heavy", "imagenet_train", "resnet50_v2")},
    "cifar10": {"images": "images.npy", "labels": "labels.npy"},
    "coco_pose": COCO,
    "coco_ssd": COCO,
    "coco_yolo": {**COCO, "canvas": 64},
    "dino": {"data": "flat", "global_size": 32, "local_size": 16, "local_views": 2},
    "imagenet_val": {"data": "folders/val", "resize": 20, "size": 16},
    "rocal_effects": {**FOLDERS, "size": 16},
    "simclr": {"data": "flat", "size": 16, "blur_size": 3},
    "voc_segmentation": {"data": "voc", "shortest": 20, "longest": 40, "size": 16},
}


def from_files(reader, **arguments):
    def build():
        read = reader(random_shuffle=True, **arguments)
        files = (
            read["image/encoded"] if isinstance(read, dict) else read[0] if isinstance(read, tuple) else read
        )
        image = fn.resize(fn.decoders.image(files), size=16)
        return image, image.labels

    return build


def with_parameters():
    files, labels = fn.readers.file(file_root="folders/train", random_shuffle=True, split="train", repeats=2)
    image = fn.random_resized_crop(fn.decoders.image(files, output_type="bgr"), size=16)
    image = fn.brightness(image, brightness=rp.create_float_uniform_rand(0.5, 1.5), p=0.5)
    image = fn.one_of(image, [fn.invert, lambda x: fn.hue(x, hue={"piecewise": {0: 10, 3: 30}})])
    return fn.crop_mirror_normalize(image, mirror=fn.random.coin_flip(), mean=120, std=60, stats=None), labels


def sixteen_bits():
    images, _ = fn.readers.array(images="deep.npy", random_shuffle=True)
    return fn.normalize(images, mean=120, stddev=60)


PROGRAMS = {
    "parameters": with_parameters,
    "sixteen_bits": sixteen_bits,
    "coco_val": from_files(fn.readers.coco, annotations_file="coco/val.json", file_root="flat"),
    "coco_text_ids": from_files(fn.readers.coco, annotations_file="coco/frames.json", file_root="flat"),
    "manifest_val": from_files(fn.readers.manifest, path="val.csv"),
    "manifest_unlabelled": from_files(fn.readers.manifest, path="unlabelled.csv"),
    "parquet": from_files(fn.readers.parquet, path="set.parquet"),
    "tfrecord_split": from_files(fn.readers.tfrecord, path="set.tfrecord", split="train"),
    "webdataset_json": from_files(fn.readers.webdataset, path="json.tar"),
    "webdataset_split": from_files(fn.readers.webdataset, path="cls.tar", split="train", val_fraction=0.25),
}


def run(pipe):
    """The state after two batches of epoch 1, and the ids of each later batch of that epoch and the next."""
    loader = pipe.loader()
    list(loader)
    batches = iter(loader)
    next(batches), next(batches)
    state = loader.state_dict()
    return {"state": state, "ids": [batch.info.ids.tolist() for batch in (*batches, *loader)]}


def record(folder):
    (folder / "written").mkdir(parents=True)
    for kind in "pipelines", "configs":
        shutil.copytree(next(iter(shipped(kind).values())).parent, folder / kind)
    runs = {}
    for name, variables in RECIPES.items():
        pipe = rp.load(name, **variables, **SETTINGS)
        rp.load(name, **variables, **SETTINGS).to_yaml(folder / f"written/{name}.yaml")
        runs[name] = {"vars": variables, **run(pipe)}
    for name, program in PROGRAMS.items():
        pipe = rp.pipeline_def(program, **SETTINGS)()
        pipe.to_yaml(folder / f"written/{name}.yaml")
        runs[name] = run(pipe)
    lines = (f"{json.dumps(name)}: {json.dumps(one)}" for name, one in runs.items())
    (folder / "runs.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as data, contextlib.chdir(write_datasets(Path(data))):
        record(target)
