import json
import os
import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from torchvision.datasets import ImageFolder

from rocal_py.samples import dataset, sample_annotations, sample_data, sample_masks
from rocal_py.samples.painting import coverage, ellipse


@pytest.fixture(scope="module")
def coco():
    return json.loads(sample_annotations().read_text())


@pytest.fixture(scope="module")
def scenes(coco):
    """Each image's record, mask and annotations."""
    annotations = defaultdict(list)
    for annotation in coco["annotations"]:
        annotations[annotation["image_id"]].append(annotation)
    masks = (sample_masks() / image["file_name"].replace(".jpg", ".png") for image in coco["images"])
    return [
        (image, np.asarray(Image.open(mask)), annotations[image["id"]])
        for image, mask in zip(coco["images"], masks, strict=True)
    ]


def test_it_is_an_image_folder_whose_classes_are_the_largest_shapes(coco, scenes):
    folder = ImageFolder(sample_data())
    assert folder.classes == [category["name"] for category in coco["categories"]]
    assert len(folder) == 200
    for (path, label), (image, mask, annotations) in zip(folder.samples, scenes, strict=True):
        assert str(sample_data() / image["file_name"]) == path
        assert Image.open(path).size == (image["width"], image["height"]) == mask.shape[::-1]
        assert max(annotations, key=lambda annotation: annotation["area"])["category_id"] == label + 1
    assert len({mask.shape for _, mask, _ in scenes}) > 100


def test_boxes_polygons_and_keypoints_lie_on_the_masks(scenes):
    for _, mask, annotations in scenes:
        assert np.count_nonzero(mask) == sum(annotation["area"] for annotation in annotations)
        polygons = Image.new("L", mask.shape[::-1])
        for annotation in annotations:
            category = annotation["category_id"]
            ImageDraw.Draw(polygons).polygon(annotation["segmentation"][0], fill=category)
            x, y, width, height = annotation["bbox"]
            rows, columns = np.nonzero(
                mask[int(y) : int(y + height) + 1, int(x) : int(x + width) + 1] == category
            )
            assert len(rows) == annotation["area"]
            assert (np.ptp(columns) + 1, np.ptp(rows) + 1) == pytest.approx((width, height), abs=3)
            keypoints = np.reshape(annotation["keypoints"], (4, 3)).astype(int)
            assert (mask[keypoints[:, 1], keypoints[:, 0]] == category).all()
            assert keypoints[1, 0] < keypoints[2, 0]
        assert np.count_nonzero(np.asarray(polygons) != mask) < 0.08 * np.count_nonzero(mask)


def test_a_tiny_network_learns_the_classes():
    folder = ImageFolder(sample_data(), lambda picture: np.array(picture.resize((24, 24))))
    images = torch.from_numpy(np.stack([image for image, _ in folder])).permute(0, 3, 1, 2) / 64 - 2
    labels = torch.tensor(folder.targets)
    held_out = torch.arange(len(labels)) % 4 == 0
    torch.manual_seed(0)
    nn = torch.nn
    network = nn.Sequential(nn.Conv2d(3, 24, 3, 2), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(24, 8))
    optimiser = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(100):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(images[~held_out]), labels[~held_out]).backward()
        optimiser.step()
    assert (network(images[held_out]).argmax(1) == labels[held_out]).float().mean() > 0.8


def test_coverage_is_a_polygons_area_around_its_centre():
    (left, top, _, _), alpha = coverage(ellipse(30.3, 20.7, 15))
    weights = np.asarray(alpha) / 255
    rows, columns = np.indices(weights.shape) + 0.5
    assert weights.sum() == pytest.approx(np.pi * 15**2, rel=0.02)
    assert left + np.average(columns, weights=weights) == pytest.approx(30.3, abs=0.1)
    assert top + np.average(rows, weights=weights) == pytest.approx(20.7, abs=0.1)


def test_racing_processes_leave_one_whole_and_identical_set(tmp_path):
    command = [sys.executable, "-c", "from rocal_py.samples import sample_data; sample_data()"]
    racers = [
        subprocess.Popen(command, env={**os.environ, "ROCAL_PY_CACHE": str(tmp_path)}) for _ in range(2)
    ]
    assert [racer.wait() for racer in racers] == [0, 0]
    (drawn,) = tmp_path.glob("*/annotations.json")
    assert not list(tmp_path.glob("tmp*"))
    assert drawn.read_bytes() == sample_annotations().read_bytes()
    for picture in sample_data().rglob("*.jpg"):
        assert (drawn.parent / picture.relative_to(sample_data().parent)).read_bytes() == picture.read_bytes()


def test_an_interrupted_drawing_leaves_nothing(tmp_path, monkeypatch):
    def fail_midway(folder):
        (folder / "pictures").mkdir(parents=True)
        raise KeyboardInterrupt

    monkeypatch.setattr("rocal_py.samples.cache_home", lambda: tmp_path)
    monkeypatch.setattr(dataset, "write_dataset", fail_midway)
    with pytest.raises(KeyboardInterrupt):
        sample_data()
    assert not list(tmp_path.iterdir())
