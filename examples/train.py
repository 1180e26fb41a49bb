"""Trains a small network, and picks up where it stopped if it is run again.

python examples/train.py [FOLDER]
torchrun --nproc-per-node 2 examples/train.py [FOLDER]
"""

import argparse
import os
from pathlib import Path

import torch
from torch import distributed, nn

import rocal_py as rp
from rocal_py import fn


@rp.pipeline_def(batch_size=32, seed=0)
def photos(data, split):
    training = split == "train"
    files, labels = fn.readers.file(data, split=split, val_fraction=0.15, random_shuffle=training, shard=True)
    images = fn.decoders.image(files, downscale=training)
    if training:
        images = fn.flip(fn.random_resized_crop(images, size=48, random_area=(0.5, 1)), horizontal=None)
    else:
        images = fn.center_crop(fn.resize(images, resize_shorter=48), crop=48)
    return fn.normalize(images, stats="imagenet"), labels


def network(classes):
    layers = []
    for inputs, outputs in ((3, 16), (16, 32), (32, 64), (64, 64)):
        layers += [
            nn.Conv2d(inputs, outputs, 3, padding=1),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.MaxPool2d(2),
        ]
    return nn.Sequential(*layers, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(64, classes))


@torch.no_grad()
def accuracy(model, loader, device):
    counts = torch.zeros(2, device=device)
    for images, labels in loader:
        counts[0] += (model(images.to(device)).argmax(1) == labels.to(device)).sum()
        counts[1] += len(labels)
    if distributed.is_initialized():
        distributed.all_reduce(counts)
    return float(counts[0] / counts[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="a folder of class folders; by default, the sample set")
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.pt"))
    options = parser.parse_args()

    device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    train, val = (photos(options.data or rp.sample_data(), split).loader() for split in ("train", "val"))

    torch.manual_seed(0)
    model = network(len(train.dataset.classes)).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, options.epochs * len(train))
    parts = {"model": model, "optimizer": optimizer, "schedule": schedule, "loader": train}
    if options.checkpoint.exists():
        for name, state in torch.load(options.checkpoint, map_location=device).items():
            parts[name].load_state_dict(state)
    learner = nn.parallel.DistributedDataParallel(model) if distributed.is_initialized() else model

    for epoch in range(train.epoch, options.epochs):
        model.train()
        for images, labels in train:
            optimizer.zero_grad()
            nn.functional.cross_entropy(learner(images.to(device)), labels.to(device)).backward()
            optimizer.step()
            schedule.step()
        score = accuracy(model.eval(), val, device)
        if os.environ.get("RANK", "0") == "0":
            print(f"epoch {epoch}: accuracy {score:.2f}")
            draft = options.checkpoint.with_suffix(".tmp")
            torch.save({name: part.state_dict() for name, part in parts.items()}, draft)
            draft.replace(options.checkpoint)
    if distributed.is_initialized():
        distributed.barrier()  # rank 0 may still be saving
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
