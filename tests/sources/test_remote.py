"""Data sets on S3, served on this machine by moto."""

import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest
from moto.server import ThreadedMotoServer

from rocal_py.errors import SourceError
from rocal_py.ops.readers import annotated, records
from rocal_py.sources.files import FileSource
from tests.sources import writers

SAMPLES = [(b"image %d" % number * 50, number) for number in range(5)]


@pytest.fixture(scope="module")
def s3():
    """The endpoint and the keys are explicit, so no request can leave the machine or use a real account."""
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_S3"))]:
            patch.delenv(name)
        server.start()
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        options = {"endpoint_url": endpoint, "key": "testing", "secret": "testing"}
        environment = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_DEFAULT_REGION": "us-east-1"}
        environment |= {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
        environment |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "FSSPEC_S3": json.dumps(options)}
        for name, value in environment.items():
            patch.setenv(name, value)
        patch.setitem(fsspec.config.conf, "s3", options)
        client = fsspec.filesystem("s3", skip_instance_cache=True, **options)
        client.mkdir("data")
        yield client
        server.stop()


def put(s3, folder, files):
    for name, content in files.items():
        s3.pipe_file(f"data/{folder}/{name}", content.encode() if isinstance(content, str) else content)
    return f"s3://data/{folder}"


def contents(source):
    with ThreadPoolExecutor(8) as pool:
        return list(zip(pool.map(source.read, range(len(source))), source.labels.tolist(), strict=True))


def test_class_folders_lists_and_manifests(s3):
    files = {"cat/é 1+.jpg": "a", "dog/in/2.png": "b", "dog/.3.png": "", "dog/notes.txt": ""}
    files |= {
        "list.txt": "cat/é 1+.jpg 0\ndog/in/2.png 1",
        "all.csv": "path,label\ncat/é 1+.jpg,c\ndog/in/2.png,d",
    }
    root = put(s3, "folders", files)
    for source in (
        FileSource(root),
        FileSource(root, f"{root}/list.txt"),
        records.manifest(path=f"{root}/all.csv"),
    ):
        assert contents(pickle.loads(pickle.dumps(source))) == [(b"a", 0), (b"b", 1)]
        assert source.name(1) == f"{root}/dog/in/2.png"


def test_changes_and_failures(s3):
    source = FileSource(put(s3, "changes", {"a.jpg": "one"}))
    stamp = source.stamp(0)
    assert stamp == source.stamp(0) is not None
    put(s3, "changes", {"a.jpg": "two"})
    assert source.stamp(0) != stamp
    s3.rm_file("data/changes/a.jpg")
    with pytest.raises(SourceError, match=r"s3://data/changes/a\.jpg") as caught:
        source.read(0)
    assert isinstance(caught.value.__cause__, FileNotFoundError)
    assert source.stamp(0) is None
    with pytest.raises(SourceError, match="s3://absent/train"):
        FileSource("s3://absent/train")


@pytest.mark.parametrize(
    ("write", "reader", "name", "path"),
    [
        (writers.write_tar, records.webdataset, "07.tar", "{07..07}.tar"),
        (writers.write_tfrecord, records.tfrecord, "a.tfrecord", "*.tfrecord"),
        (writers.write_recordio, records.mxnet, "a.rec", "a.rec"),
        (writers.write_caffe, records.caffe, "data.mdb", ""),
        (writers.write_parquet, records.parquet, "a.parquet", ""),
    ],
)
def test_record_files(s3, tmp_path, write, reader, name, path):
    for samples in SAMPLES, SAMPLES[::-1]:
        root = put(s3, reader.__name__, {name: write(tmp_path / name, samples).read_bytes()})
        assert contents(reader(path=f"{root}/{path}")) == samples


def test_annotated_folders(s3):
    root = put(
        s3,
        "yolo",
        {"images/a.jpg": "a", "images/b.jpg": "b", "labels/a.txt": "", "labels/b.txt": "3 .5 .5 1 1"},
    )
    objects = annotated.yolo(file_root=f"{root}/images").annotations.objects
    assert (objects.counts.tolist(), objects.labels.tolist()) == ([0, 1], [3])


def test_a_forked_child_makes_its_own_connection(s3):
    program = f"""
import os
from rocal_py.sources.files import FileSource
source = FileSource({put(s3, "fork", {"a.jpg": "one"})!r})
source.read(0)
if not os.fork():
    print(source.read(0), flush=True)
    os._exit(0)
os.wait()
print(source.read(0))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert done.stdout.split() == ["b'one'"] * 2, done.stderr
