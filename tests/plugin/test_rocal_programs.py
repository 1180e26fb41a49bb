"""What rocAL's own programs ask for: its ways to give arguments, and iterators that they write themselves."""

import ctypes
import io
import json
import tarfile

import numpy as np
import pytest
import torch
from PIL import Image

import rocal_py.fn as fn
import rocal_py.types as types
from rocal_py import GraphError
from rocal_py.pipeline import Pipeline
from rocal_py.plugin import generic, pytorch
from tests.ops.harness import pictures, run

pytestmark = pytest.mark.filterwarnings("ignore:.*has no effect")

SIZES = [(40, 20), (80, 40), (20, 10)]
CORNER = [[0, 0, 4, 0, 4, 4]]
PARTS = [[12, 2, 18, 2, 18, 8], [12, 4, 14, 8, 12, 8, 12, 6]]


@pytest.fixture
def coco(tmp_path):
    """Three images. Each has an object in its left corner, one of two polygons, and one of run lengths."""
    images, objects = [], []
    for k, (width, height) in enumerate(SIZES):
        Image.fromarray(pictures(height, width)[k]).save(tmp_path / f"photo{k}.png")
        images.append({"id": 70 + k, "file_name": f"photo{k}.png", "width": width, "height": height})
        runs = {"size": [height, width], "counts": [15 * height, height, (width - 16) * height]}
        for box, shape in ([0, 0, 4, 4], CORNER), ([12, 2, 6, 6], PARTS), ([15, 0, 1, height], runs):
            objects.append(
                {"id": len(objects), "image_id": 70 + k, "category_id": 1, "bbox": box, "segmentation": shape}
            )
    file = tmp_path / "objects.json"
    file.write_text(
        json.dumps({"images": images, "annotations": objects, "categories": [{"id": 1, "name": "a"}]})
    )

    def build(graph, batch_size=2, masks=True, **settings):
        with Pipeline(batch_size, 1, rocal_cpu=True, **settings) as pipe:
            files, _, _ = fn.readers.coco(str(file), True, masks)
            pipe.set_outputs(
                graph(fn.decoders.image(files, file_root=str(tmp_path), annotations_file=str(file)))
            )
        return pipe.build()

    return build


def small(image):
    return fn.resize(image, resize_width=20, resize_height=10)


def test_an_iterator_that_makes_its_buffer_once_gets_whole_batches(coco):
    pipe, buffer, batches = coco(small), None, []
    ids, sizes = np.zeros(pipe._batch_size, np.int32), np.zeros(2 * pipe._batch_size, np.int32)
    while pipe.rocal_run() == 0:
        (tensor,) = pipe.get_output_tensors()
        if buffer is None:
            buffer = torch.empty(tensor.dimensions(), dtype=getattr(torch, tensor.dtype()))
        tensor.copy_data(ctypes.c_void_p(buffer.data_ptr()), pipe._output_memory_type)
        pipe.get_image_id(ids)
        pipe.get_img_sizes(sizes)
        batches.append((buffer.clone(), ids.tolist(), sizes.tolist(), pipe.get_bounding_box_count()))
    pixels, *rest = zip(*batches, strict=True)
    assert rest == [([70, 71], [72, 72]), ([40, 20, 80, 40], [20, 10, 20, 10]), (6, 6)]
    assert np.array_equal(torch.cat(pixels), coco(small).peek(3).images[[0, 1, 2, 2]])
    assert pipe.get_last_batch_padded_size() == 1


def test_no_batch_overruns_a_buffer_that_was_made_for_another(coco):
    pipe = coco(fn.nop, batch_size=1)
    buffer = np.ones(pipe.run()[0].dimensions(), np.uint8)
    with pytest.raises(GraphError, match=r"\(1, 40, 80, 3\) does not fit a buffer of shape \(1, 20, 40, 3\)"):
        pipe.run()[0].copy_data(buffer.ctypes.data)
    pipe.run()[0].copy_data(buffer.ctypes.data)
    assert np.array_equal(buffer[0], np.pad(pictures(10, 20)[2], [(0, 10), (0, 20), (0, 0)]))


def test_names_and_sizes(coco):
    pipe = coco(lambda x: fn.resize(x, resize_shorter=5))
    pipe.run()
    lengths, sizes = np.zeros(2, np.int32), np.zeros(4, np.int32)
    assert pipe.get_image_name(pipe.get_image_name_length(lengths)) == b"photo0.pngphoto1.png"
    pipe.get_roi_img_sizes(sizes)
    assert (lengths.tolist(), sizes.tolist()) == ([10, 10], [10, 5, 10, 5])


def test_polygons_move_and_leave_with_their_boxes(coco):
    def graph(x):
        right = fn.crop(x, crop=(10, 30), crop_pos_x=1, crop_pos_y=0)
        return fn.flip(fn.resize(right, size=(20, 60)), horizontal=1)

    pipe = coco(graph, batch_size=1)
    pipe.run()
    counts = np.zeros(pipe.get_bounding_box_count(), np.int32)
    lengths = np.zeros(pipe.get_mask_count(counts), np.int32)
    ((parts, runs),) = pipe.get_mask_coordinates(lengths, counts)
    assert (counts.tolist(), lengths.tolist(), runs) == ([2, 0], [6, 8], [])
    for ours, stored in zip(parts, PARTS, strict=True):
        x, y = np.reshape(stored, (-1, 2)).T
        assert np.allclose(ours, np.stack([60 - 2 * (x - 10), 2 * y], axis=1).ravel(), atol=1e-4)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda pipe: pipe.get_mask_count(np.zeros(9, np.int32)), "`masks=True`"),
        (lambda pipe: pipe.get_ascii_datas(), "only readers.webdataset"),
        (lambda pipe: pipe.get_one_hot_encoded_labels(np.zeros(9, np.int32)), "no `one_hot`"),
        (lambda pipe: pipe.get_image_id(np.zeros(1, np.int32)), "does not fit"),
        (lambda pipe: pipe.get_output_tensors()[0].copy_data(ctypes.c_void_p()), "null"),
    ],
)
def test_a_getter_says_what_is_missing(coco, ask, message):
    pipe = coco(small, masks=False)
    pipe.run()
    with pytest.raises(GraphError, match=message):
        ask(pipe)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_copying_to_a_tensor_normalises_with_the_pipelines_mean(coco, dtype):
    mean, std = [10, 20, 30], [2, 4, 8]
    pipe = coco(small, mean=mean, std=std)
    pixels = np.asarray(pipe.run()[0])
    target = torch.empty(2, 3, 10, 20, dtype=dtype)
    pipe.copyToExternalTensor(target, pipe._multiplier, pipe._offset, True, pipe._tensor_layout, types.FLOAT)
    assert np.allclose(target.permute(0, 2, 3, 1), (pixels[..., ::-1] - np.array(mean)) / std)


def test_one_hot_labels_are_written_to_an_address(photos):
    with Pipeline(21, rocal_cpu=True) as pipe:
        files, labels = fn.readers.file(photos)
        image = small(fn.decoders.image(files))
        fn.one_hot(labels, 4)
        pipe.set_outputs(image)
    pipe.run()
    rows = np.ones((pipe._batch_size, pipe._num_classes), np.int32)
    pipe.get_one_hot_encoded_labels(rows.ctypes.data, pipe._output_memory_type)
    assert np.array_equal(rows, np.eye(4)[pipe.source.labels])


def test_only_torchs_iterator_gives_boxes(coco):
    (images,), labels = next(generic.ROCALClassificationIterator(coco(small)))
    assert (images.shape, labels.tolist()) == ((2, 10, 20, 3), [[1, 1, 1]] * 2)
    _, boxes, labels = next(pytorch.ROCALClassificationIterator(coco(small)))
    assert (boxes.shape, labels.shape) == ((2, 3, 4), (2, 3, 1))


@pytest.mark.parametrize(("plugin", "kind"), [(generic, np.ndarray), (pytorch, torch.Tensor)])
def test_both_plugins_have_a_numpy_iterator(tmp_path, plugin, kind):
    np.save(tmp_path / "0.npy", pictures(4, 5)[0])
    with Pipeline(1) as pipe:
        pipe.set_outputs(fn.readers.numpy(file_root=str(tmp_path), output_layout=types.NHWC))
    ([images],) = plugin.ROCALNumpyIterator(pipe, types.UINT8, "cpu")
    assert isinstance(images, kind)
    assert np.array_equal(images, pictures(4, 5)[:1])


def test_a_webdataset_program(tmp_path):
    Image.new("RGB", (8, 8)).save(image := io.BytesIO(), "JPEG")
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for name, data in {
            "0.jpg": image.getvalue(),
            "0.txt": b"a cat ",
            "0.cls": b"03\n",
            "0.x": b"-",
        }.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    with Pipeline(1) as pipe:
        files = fn.readers.webdataset(str(tmp_path), "", [{"jpg", "txt", "cls"}])
        pipe.set_outputs(fn.decoders.image(files, file_root=str(tmp_path), index_path=""))
    pipe.run()
    assert [[part.tobytes() for part in parts] for parts in pipe.get_ascii_datas()] == [
        [b"03\n"],
        [b"a cat "],
    ]
    assert pipe.get_image_labels().tolist() == [3]


@pytest.mark.parametrize(
    ("reader", "positional", "keywords", "meant"),
    [
        ("file", ["root", None, "list.txt"], {}, {"file_list": "list.txt", "file_filters": None}),
        ("file", ["root", ["*.jpg"]], {}, {"file_filters": ("*.jpg",)}),
        ("file", ["root", "list.txt"], {}, {"file_list": "list.txt"}),
        ("coco", ["a.json", False, True], {}, {"ltrb": False, "masks": True}),
        ("coco", ["a.json", "root"], {}, {"file_root": "root"}),
        ("tfrecord", ["root", {}, {}], {"reader_type": 1}, {"user_feature_key_map": {}, "reader_type": 1}),
        ("tfrecord", ["root", {}, {}, 1], {}, {"user_feature_key_map": {}, "reader_type": 1}),
        ("webdataset", ["root", "index"], {"ext": "jpg"}, {"ext": "jpg"}),
        ("caffe", ["root", True, True], {}, {"bbox": True, "stick_to_shard": True}),
        ("mxnet", ["root", True], {}, {"stick_to_shard": True}),
        ("cifar10", ["root"], {"image_type": types.RGB}, {"output_layout": types.NHWC}),
        ("cifar10", ["root"], {"image_type": types.RGB_PLANAR}, {"output_layout": types.NCHW}),
    ],
)
def test_a_readers_arguments_may_be_in_rocals_order_or_in_ours(reader, positional, keywords, meant):
    with Pipeline() as pipe:
        getattr(fn.readers, reader)(*positional, **keywords)
    assert dict([*pipe._builder.nodes[0].given.items()][1:]) == meant


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (lambda x: fn.log1p(x, output_datatype=types.FLOAT16), lambda x: fn.log1p(x, output_dtype="float16")),
        (lambda x: fn.rotate(x, angle=5.0, fill_value=None), lambda x: fn.rotate(x, angle=5.0)),
        (lambda x: fn.normalize(x, axes=[], mean=[], stddev=[]), fn.normalize),
        (lambda x: fn.random_crop(x, allow_no_crop=True, ltrb=True), fn.random_crop),
        (
            lambda x: fn.rotate(x, angle=fn.uniform(range=[4, 4], device=None)),
            lambda x: fn.rotate(x, angle=4),
        ),
    ],
)
def test_rocals_spellings(written, meant):
    assert np.array_equal(run(pictures(20, 30, count=1), written), run(pictures(20, 30, count=1), meant))


def test_rocals_defaults_for_a_reader_and_its_decoder_agree(photos):
    with Pipeline(2) as pipe:
        files, _ = fn.readers.file(photos, None, "", False, False)
        nothing = {"file_root": "", "path": "", "annotations_file": "", "user_feature_key_map": None}
        pipe.set_outputs(fn.decoders.image(files, index_path="", stick_to_shard=True, **nothing))
    assert (len(pipe.source), pipe.graph.sampling.stick_to_shard) == (21, True)


@pytest.mark.parametrize("channels", [1, 3])
def test_normalising_to_bytes_clamps_and_grey_takes_three_equal_means(channels):
    images = pictures(9, 11, channels)
    options = {"mean": [128] * 3, "std": [0.3] * 3, "output_layout": types.NHWC, "output_dtype": types.UINT8}
    ours = run(images, lambda x: fn.crop_mirror_normalize(x, **options))
    assert ours.dtype == np.uint8
    assert np.array_equal(ours, np.rint((images - 128.0) / 0.3).clip(0, 255))
    with pytest.raises(GraphError, match="do not fit 1 channel"):
        run(images[..., :1], lambda x: fn.crop_mirror_normalize(x, mean=[100, 110, 120]))
