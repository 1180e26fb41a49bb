"""Small data sets, and ways to compare batches."""

import hashlib
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
from PIL import Image

import rocal_py as rp
from rocal_py.engine.batch import map_arrays
from rocal_py.fetch.file_reader import FileReader
from tests.ops.harness import pictures

ROOT = Path(__file__).parents[1]
AUDIO_RECIPES = {"librispeech", "whisper"}
TORCHRUN = [
    "-m",
    "torch.distributed.run",
    "--rdzv-backend=c10d",
    "--rdzv-endpoint=127.0.0.1:0",
    "--local-addr=127.0.0.1",
]


def write_photos(folder, count=21, classes=3):
    for number in range(count):
        path = folder / f"class{number * classes // count}" / f"{number:03}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = pictures(70 + 3 * number % 40, 120 - 5 * number % 50, count=1, seed=number)[0]
        Image.fromarray(pixels).save(path, quality=90)
    return folder


def write_files(root, files):
    """`files` has the text or the bytes of each, by its path under `root`."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def built(graph, **settings):
    """A pipeline of what a function gives: one output, a tuple or a dict."""
    with rp.Pipeline(**{"batch_size": 32, "seed": 0, "num_threads": 1, **settings}) as pipe:
        outputs = graph()
        if isinstance(outputs, dict):
            pipe.set_outputs(**outputs)
        else:
            pipe.set_outputs(*outputs if isinstance(outputs, tuple) else [outputs])
    return pipe.build()


def first_batch(graph, **settings):
    return next(built(graph, **settings).batches())


def train(data, **overrides):
    return rp.load("imagenet_train", data=data, **{"size": 16, "batch_size": 4, "seed": 1, **overrides})


def read_through(pipe, read):
    """Puts a function in place of the storage, as if the files were remote."""
    pipe.source.read, pipe.source.local_files = read, lambda: None
    pipe.session.maker.backend.fetcher.reader = FileReader(pipe.source)


def fingerprint(batch):
    digest = hashlib.sha256()
    map_arrays(lambda array: digest.update(np.asarray(array).tobytes()), list(batch))
    return digest.hexdigest()[:12]


def fingerprints(loader, epochs=1):
    return [fingerprint(batch) for _ in range(epochs) for batch in loader]


def ids(batches):
    return [sample for batch in batches for sample in batch.info.ids.tolist()]


def our_threads():
    """The threads that should end with an epoch. Those that look after workers last as long as those."""
    names = "rocal_py worker", "rocal_py reader"
    return [thread for thread in threading.enumerate() if thread.name in names]


def python(*arguments, **options):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=ROOT,
        timeout=300,
        **options,
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout
