"""rocal_py: a shipped recipe through `pipe.loader()`, as a user runs it."""

import rocal_py as rp
from benchmarks.loaders.work import Loader, Work

JOBS = {"train": "imagenet_train", "val": "imagenet_val"}


def open_loader(work: Work, cache: str) -> Loader:
    settings = {"batch_size": work.batch_size, "num_threads": work.threads, "cache": cache, "seed": 0}
    return rp.load(JOBS[work.job], data=str(work.folder), **settings).loader()
