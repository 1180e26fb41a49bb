"""Trains a tiny network with Ray Train, on batches that the cluster's other CPUs make.

It attaches to a running cluster, or to the one in RAY_ADDRESS. That needs a CPU for each of the two trainers,
and at least one more for each one's loader. Every node must see the data at the same path.

ray start --head --num-cpus 4
python examples/train_with_ray.py [FOLDER]
"""

import argparse
from pathlib import Path

import ray
from ray.train import ScalingConfig, get_context
from ray.train.torch import TorchTrainer, get_device, prepare_model
from torch import distributed, nn, optim

import rocal_py as rp


def train(config):
    # Ray Train has set up torch.distributed, from which each rank's pipeline learns its share.
    pipe = rp.load("imagenet_train", data=config["data"], size=48, batch_size=20, seed=0, executor="ray")
    loader, device = pipe.loader(), get_device()
    layers = nn.Conv2d(3, 16, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    model = prepare_model(nn.Sequential(*layers, nn.Linear(16, len(pipe.classes))))
    optimizer = optim.AdamW(model.parameters(), 1e-2)

    for epoch in range(config["epochs"]):
        seen = []
        for batch in loader:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(batch.images.to(device)), batch.labels.to(device))
            loss.backward()
            optimizer.step()
            seen += batch.info.ids.tolist()
        by_rank = [None] * get_context().get_world_size()
        distributed.all_gather_object(by_rank, seen)
        if get_context().get_world_rank() == 0:
            counts, distinct = [len(ids) for ids in by_rank], len(set().union(*by_rank))
            print(
                f"epoch {epoch}: loss {loss.item():.2f}; the ranks saw {counts} samples, {distinct} distinct"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", nargs="?", type=Path, help="a folder of class folders; by default, the sample set"
    )
    parser.add_argument("--epochs", type=int, default=5)
    options = parser.parse_args()

    ray.init(address="auto")  # With no address, Ray would start a cluster.
    config = {"data": str((options.data or rp.sample_data()).resolve()), "epochs": options.epochs}
    TorchTrainer(train, train_loop_config=config, scaling_config=ScalingConfig(num_workers=2)).fit()


if __name__ == "__main__":
    main()
