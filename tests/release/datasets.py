"""The data sets that the recorded states belong to. A state holds their digest, so they must never change."""

import json

import numpy as np

from tests.sources.writers import write_members, write_parquet, write_tfrecord

HEIGHT, WIDTH = 24, 32


def ppm(number):
    """Its bytes depend on no encoder."""
    pixels = (np.arange(HEIGHT * WIDTH * 3) * (number + 1) % 251).astype(np.uint8)
    return b"P6 %d %d 255\n" % (WIDTH, HEIGHT) + pixels.tobytes()


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())


def coco(ids, categories):
    objects = [
        {
            "id": k,
            "image_id": id,
            "category_id": categories[k % len(categories)],
            "bbox": [2 + k % 5, 3, 20, 15],
            "area": 250,
            "keypoints": [8, 8, 2, 16, 8, 2],
        }
        for k, id in enumerate(ids)
    ]
    return json.dumps(
        {
            "images": [{"id": id, "file_name": f"{k:02}.ppm"} for k, id in enumerate(ids)],
            "annotations": objects,
            "categories": [
                {"id": id, "name": f"kind{id}", "keypoints": ["left_eye", "right_eye"]} for id in categories
            ],
        }
    )


def write_datasets(root):
    count = 24
    for k in range(count):
        put(root / f"folders/train/{'abc'[k % 3]}/{k:02}.ppm", ppm(k))
        put(root / f"folders/val/{'ac'[k % 2]}/{k:02}.ppm", ppm(k))
        put(root / f"flat/{k:02}.ppm", ppm(k))
        put(root / f"voc/JPEGImages/{k:02}.ppm", ppm(k))
        mask = b"P5 %d %d 255\n" % (WIDTH, HEIGHT) + bytes([k % 3]) * (HEIGHT * WIDTH)
        put(root / f"voc/SegmentationClass/{k:02}.pgm", mask)
    put(root / "voc/ImageSets/Segmentation/train.txt", "\n".join(f"{k:02}" for k in range(count)))
    put(root / "coco/train.json", coco(range(100, 100 + count), [1, 2, 3]))
    put(root / "coco/val.json", coco(range(count), [1, 3]))
    put(root / "coco/frames.json", coco([f"2008_{k:06}" for k in range(count)], [1, 2]))
    rows = [f"flat/{k:02}.ppm,{'ac'[k % 2]}" for k in range(count)]
    put(root / "val.csv", "\n".join(["image,label", *rows]))
    put(root / "train.csv", "\n".join(["image,label", *rows, "flat/00.ppm,b"]))
    put(root / "unlabelled.csv", "\n".join(["image", *(row.partition(",")[0] for row in rows)]))

    samples = [(ppm(k), k % 3) for k in range(count)]
    write_tfrecord(root / "set.tfrecord", samples)
    write_parquet(root / "set.parquet", samples, names=["a", "b", "c"])
    for name, label in ("cls", lambda k: b"%d" % (k % 3)), ("json", lambda k: b'{"label": %d}' % (k % 3)):
        parts = [((f"{k}.ppm", ppm(k)), (f"{k}.{name}", label(k))) for k in range(count)]
        write_members(root / f"{name}.tar", [member for pair in parts for member in pair])

    images = (np.arange(count * 32 * 32 * 3) % 251).reshape(count, 32, 32, 3)
    np.save(root / "images.npy", images.astype(np.uint8))
    np.save(root / "deep.npy", images.astype(np.uint16) * 257)
    np.save(root / "labels.npy", np.arange(count) % 10)
    return root
