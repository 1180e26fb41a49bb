"""Tests `readers.cifar10`, `readers.numpy`, `readers.tiff` and `decoders.image_raw`."""

import os
import pickle
import struct
import sys

import numpy as np
import pytest
import tifffile
from torchvision.datasets import CIFAR10

from rocal_py import fn, types
from rocal_py.errors import DataError, SourceError
from rocal_py.pipeline import Pipeline
from rocal_py.plugin.pytorch import ROCALGenericIterator, ROCALNumpyIterator
from tests.ops.harness import pictures

IMAGES = pictures(32, 32, count=10)
ROWS = IMAGES.transpose(0, 3, 1, 2).reshape(10, -1)
LABELS = [3, 1, 4, 1, 5, 9, 2, 6, 5, 0]
NAMES = [f"kind{k}" for k in range(10)]


def build(read, batch_size=32, **settings):
    with Pipeline(batch_size, seed=0, **settings) as pipe:
        images = read()
        images = images[0] if isinstance(images, tuple) else images
        pipe.set_outputs(images, images.labels)
    return pipe.build()


def first_batch(read, **settings):
    return next(build(read, **settings).batches())


def python2_batch(rows, labels):
    """Returns a pickled batch with the opcodes of CIFAR's original files, whose strings are Python 2's."""

    def text(data):
        return b"T" + struct.pack("<i", len(data)) + data

    dtype = (
        b"cnumpy\ndtype\n" + text(b"u1") + b"K\0K\1\x87R(K\3" + text(b"|") + b"NNN" + b"J\xff\xff\xff\xff" * 2
    )
    array = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\0\x85" + text(b"b") + b"\x87R"
    state = b"(K\1" + struct.pack("<cHcH", b"M", len(rows), b"M", 3072) + b"\x86" + dtype + b"K\0tb\x89"
    numbers = b"](" + b"".join(b"K" + bytes([label]) for label in labels) + b"e"
    return (
        b"\x80\2}("
        + text(b"data")
        + array
        + state
        + text(rows.tobytes())
        + b"tb"
        + text(b"labels")
        + numbers
        + b"u."
    )


def write_cifar(folder, form):
    """Writes a small CIFAR-10. `form` is "binary", "original" or the number of a pickle protocol."""
    folder.mkdir(exist_ok=True)
    for name, part in [
        *((f"data_batch_{k + 1}", slice(2 * k, 2 * k + 2)) for k in range(5)),
        ("test_batch", slice(3)),
    ]:
        if form == "binary":
            np.insert(ROWS[part], 0, LABELS[part], axis=1).tofile(folder / f"{name}.bin")
        elif form == "original":
            (folder / name).write_bytes(python2_batch(ROWS[part], LABELS[part]))
        else:
            (folder / name).write_bytes(
                pickle.dumps({b"data": ROWS[part], "labels": np.array(LABELS[part])}, form)
            )
    if form == "binary":
        (folder / "batches.meta.txt").write_text("\r\n".join(NAMES) + "\n\n")
    else:
        (folder / "batches.meta").write_bytes(pickle.dumps({"label_names": NAMES}))
    return folder


@pytest.mark.parametrize("form", ["binary", "original", 2, 4, 5])
def test_cifar10_in_every_form(tmp_path, form):
    write_cifar(tmp_path / "cifar-10-batches-py", form)
    pipe = build(lambda: fn.readers.cifar10(file_root=tmp_path, output_layout=types.NHWC))
    images, labels = next(pipe.batches())
    assert np.array_equal(images, IMAGES)
    assert (labels.tolist(), list(pipe.classes)) == (LABELS, NAMES)
    for options in {"train": False}, {"filename_prefix": "test"}:
        assert first_batch(lambda o=options: fn.readers.cifar10(tmp_path, **o)).labels.tolist() == LABELS[:3]


@pytest.mark.filterwarnings("ignore")
def test_cifar10_equals_torchvision_through_rocal_iterator(tmp_path, monkeypatch):
    write_cifar(tmp_path / "cifar-10-batches-py", "original")
    monkeypatch.setattr("torchvision.datasets.cifar.check_integrity", lambda *_: True)
    theirs = CIFAR10(tmp_path)
    (images,), labels = next(ROCALGenericIterator(build(lambda: fn.readers.cifar10(file_root=tmp_path))))
    assert np.array_equal(images.permute(0, 2, 3, 1), theirs.data)
    assert labels.tolist() == theirs.targets


@pytest.mark.parametrize("binary", [True, False])
def test_cifar100_has_fine_and_coarse_labels(tmp_path, binary):
    fine = [10 * label for label in LABELS]
    if binary:
        np.column_stack([LABELS, fine, ROWS]).astype(np.uint8).tofile(tmp_path / "train.bin")
    else:
        (tmp_path / "train").write_bytes(
            pickle.dumps({"data": ROWS, "fine_labels": fine, "coarse_labels": LABELS})
        )
    for coarse, labels, count in (False, fine, 100), (True, LABELS, 20):
        pipe = build(lambda coarse=coarse: fn.readers.cifar10(tmp_path, coarse=coarse))
        assert (pipe.peek(10).labels.tolist(), len(pipe.classes)) == (labels, count)


def test_a_pickle_runs_no_code(tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "data_batch_1").write_bytes(pickle.dumps({"data": Maker()}))
    with pytest.raises(SourceError, match=r"data_batch_1 .* may run no code"):
        build(lambda: fn.readers.cifar10(tmp_path))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("name", "data", "problem"),
    [
        ("data_batch_1.bin", bytes(3073 * 2 - 1), "cut short"),
        ("data_batch_1.bin", b"\x0b" * 3073, "label below 10"),
        ("data_batch_1", python2_batch(ROWS, LABELS)[:9000], "damaged"),
        ("data_batch_1", pickle.dumps({"labels": LABELS}), "no CIFAR batch"),
        ("cifar-10-python.tar.gz", b"", "unpacked"),
    ],
    ids=range(5),
)
def test_bad_cifar_files_are_named(tmp_path, name, data, problem):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(SourceError, match=problem):
        build(lambda: fn.readers.cifar10(tmp_path))


def write_files(root, arrays, suffix=".npy", write=np.save):
    """Writes a file for each array, into the class folders `a` and `b` in turn."""
    for number, array in enumerate(arrays):
        (root / "ab"[number % 2]).mkdir(exist_ok=True)
        write(root / "ab"[number % 2] / f"{number}{suffix}", array)


def test_npy_files_keep_their_values_and_sizes(tmp_path):
    arrays = [pictures(9 + k, 20, 5, "uint16")[0] for k in range(3)]
    write_files(tmp_path, [arrays[0], np.asfortranarray(arrays[1]), arrays[2].astype(">u2")])
    images, labels = first_batch(lambda: fn.readers.numpy(file_root=tmp_path))
    assert labels.tolist() == [0, 0, 1]
    assert all(np.array_equal(image, arrays[k]) for image, k in zip(images, (0, 2, 1), strict=True))


def test_npy_files_with_channels_first_as_rocal_reads_them(tmp_path):
    arrays = np.random.default_rng(0).normal(size=(2, 3, 8, 9))
    write_files(tmp_path, arrays)
    with pytest.raises(SourceError, match="9 channels"):
        build(lambda: fn.readers.numpy(tmp_path))
    options = {"files": ["b/1.npy", "a/0.npy"], "output_layout": types.NCHW, "size": (8, 9)}
    (images,) = next(ROCALNumpyIterator(build(lambda: fn.readers.numpy(tmp_path, **options))))
    assert np.array_equal(images, arrays[::-1].astype(np.float32))


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "damaged"),
        (lambda path: np.save(path, np.array([{}, {}])), "no .npy file of numbers"),
        (lambda path: np.save(path, IMAGES[0]), "of uint8, but the first item has 3 of float32"),
        (lambda path: np.save(path, IMAGES[0] * 1.0), "normalized: true"),
        (lambda path: np.save(path, IMAGES[0, 1:] / 255), r"\(31, 32\), but `size`"),
    ],
)
def test_a_bad_npy_file_is_named_and_can_be_skipped(tmp_path, spoil, problem):
    write_files(tmp_path, IMAGES[:4] / 255)
    spoil(tmp_path / "a" / "2.npy")
    with pytest.raises(DataError, match=f"2.npy: .*{problem}"):
        first_batch(lambda: fn.readers.numpy(tmp_path, size=32))
    batch = first_batch(lambda: fn.readers.numpy(tmp_path, size=32), on_error="skip")
    assert (batch.info.ids.tolist(), batch.labels.tolist()) == ([0, 2, 3], [0, 1, 1])


@pytest.mark.parametrize(
    ("axis", "options"),
    [
        (2, {"planarconfig": "contig", "compression": "lzw", "tile": (16, 16)}),
        (0, {"planarconfig": "separate", "compression": "zlib", "byteorder": ">"}),
        (0, {"metadata": None}),  # a page for each band
    ],
)
def test_tiff_keeps_every_band_and_bit(tmp_path, axis, options):
    arrays = np.random.default_rng(0).integers(2**16, size=(2, 21, 35, 5), dtype=np.uint16)

    def write(path, array):
        tifffile.imwrite(path, np.moveaxis(array, 2, axis), photometric="minisblack", **options)

    write_files(tmp_path, arrays, ".TIF", write)
    assert np.array_equal(first_batch(lambda: fn.readers.tiff(tmp_path, size=(21, 35))).images, arrays)
    picked = first_batch(lambda: fn.readers.tiff(tmp_path, bands=[4, 0, 1])).images
    assert np.array_equal(picked, arrays[..., [4, 0, 1]])
    with pytest.raises(DataError, match="no band 5"):
        build(lambda: fn.readers.tiff(tmp_path, bands=[5]))
    cut = tmp_path / "b" / "1.TIF"
    cut.write_bytes(cut.read_bytes()[:3000])
    assert first_batch(lambda: fn.readers.tiff(tmp_path), on_error="skip").info.ids.tolist() == [0]


def test_a_real_16_bit_tiff_equals_opencv(shared_data, tmp_path):
    cv2 = pytest.importorskip("cv2")
    path = shared_data / "formats" / "tiff_rgb16.tiff"
    (tmp_path / "list.txt").write_text(f"{path} 7")
    images, labels = first_batch(lambda: fn.readers.tiff(file_list=tmp_path / "list.txt"))
    assert np.array_equal(images[0], cv2.imread(str(path), cv2.IMREAD_UNCHANGED)[..., 2::-1])
    assert (images[0].dtype, labels.tolist()) == (np.uint16, [7])


def test_tiff_names_its_extra(tmp_path, monkeypatch):
    (tmp_path / "a.tif").touch()
    monkeypatch.setitem(sys.modules, "tifffile", None)
    with pytest.raises(SourceError, match=r"rocal-py\[tiff\]"):
        build(lambda: fn.readers.tiff(tmp_path))


@pytest.mark.parametrize(
    ("color", "stored"),
    [
        (types.RGB, IMAGES[:, :20]),
        (types.GRAY, IMAGES[:, :20, :, :1]),
        (types.RGB_PLANAR, IMAGES[:, :20].transpose(0, 3, 1, 2)),
    ],
)
def test_image_raw(tmp_path, color, stored):
    write_files(
        tmp_path, [stored[0], stored[1], stored[2].ravel()[1:]], ".raw", lambda path, x: x.tofile(path)
    )

    def read():
        files, _ = fn.readers.file(tmp_path, file_filters="*.raw")
        return fn.decoders.image_raw(files, max_decoded_height=20, max_decoded_width=32, output_type=color)

    assert np.array_equal(first_batch(read, on_error="skip").images, stored[:2])
    with pytest.raises(DataError, match=r"2.raw has .* bytes, not those of 32 × 20"):
        first_batch(read)


def test_raw_bgr_pixels_are_known_as_bgr(tmp_path):
    def grey(color, stored):
        folder = tmp_path / color
        folder.mkdir()
        write_files(folder, stored, ".raw", lambda path, x: x.tofile(path))

        def read():
            files, _ = fn.readers.file(folder, file_filters="*.raw")
            image = fn.decoders.image_raw(
                files, max_decoded_height=20, max_decoded_width=32, output_type=color
            )
            return fn.grayscale(image)

        return first_batch(read).images

    assert np.array_equal(grey("bgr", IMAGES[:2, :20, :, ::-1]), grey("rgb", IMAGES[:2, :20]))
