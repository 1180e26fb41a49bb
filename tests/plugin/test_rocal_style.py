"""Programs as rocAL's users write them, with only the imports changed."""

import importlib

import numpy as np
import pytest
import torch

import rocal_py.fn as fn
import rocal_py.types as types
from rocal_py import GraphError
from rocal_py.pipeline import Pipeline, pipeline_def
from rocal_py.plugin import generic
from rocal_py.plugin.pytorch import ROCALClassificationIterator, ROCALGenericIterator
from tests.ops.harness import pictures, run

pytestmark = pytest.mark.filterwarnings("ignore:.*has no effect")


def training_pipeline(path, one_hot=False, **decoder):
    pipe = Pipeline(
        batch_size=4,
        num_threads=2,
        device_id=0,
        seed=10,
        rocal_cpu=True,
        tensor_dtype=types.FLOAT,
        tensor_layout=types.NCHW,
        prefetch_queue_depth=6,
        mean=[0.485 * 255, 0.456 * 255, 0.406 * 255],
        output_memory_type=types.HOST_MEMORY,
    )
    with pipe:
        jpegs, labels = fn.readers.file(file_root=str(path))
        decoded = fn.decoders.image_slice(
            jpegs, output_type=types.RGB, file_root=str(path), device="cpu", random_shuffle=True, **decoder
        )
        resized = fn.resize(
            decoded,
            resize_width=24,
            resize_height=24,
            output_layout=types.NHWC,
            output_dtype=types.UINT8,
            interpolation_type=types.TRIANGULAR_INTERPOLATION,
        )
        images = fn.crop_mirror_normalize(
            resized,
            output_layout=types.NCHW,
            output_dtype=types.FLOAT,
            crop=(20, 20),
            mirror=fn.random.coin_flip(probability=0.5),
            mean=[0.485 * 255, 0.456 * 255, 0.406 * 255],
            std=[0.229 * 255, 0.224 * 255, 0.225 * 255],
        )
        if one_hot:
            _ = fn.one_hot(labels, num_classes=3)
        pipe.set_outputs(images)
    return pipe.build()


def test_a_training_loop_whose_customary_reset_skips_no_shard(photos):
    pipe = training_pipeline(photos, shard_id=0, num_shards=3, stick_to_shard=False)
    iterator, seen = ROCALClassificationIterator(pipe, device="cpu", device_id=0), []
    assert len(iterator) == 2
    for _ in range(3):
        batches = list(iterator)
        assert [images.shape for (images,), _ in batches] == [(4, 3, 20, 20), (3, 3, 20, 20)]
        seen.append(torch.cat([labels for _, labels in batches]).unique().tolist())
        iterator.reset()
    assert seen == [[0], [1], [2]]


def test_one_hot_switches_the_iterators_labels(photos):
    _, plain = next(ROCALClassificationIterator(training_pipeline(photos)))
    _, labels = next(ROCALClassificationIterator(training_pipeline(photos, one_hot=True)))
    assert torch.equal(labels, torch.nn.functional.one_hot(plain, 3).int()[None])


def test_the_generic_iterator_stays_exhausted_until_reset(photos):
    iterator = generic.ROCALClassificationIterator(
        training_pipeline(photos, last_batch_policy=types.LAST_BATCH_FILL)
    )
    assert [labels.shape for _, labels in iterator] == [(4,)] * 6
    assert (list(iterator), iterator.loader.get_last_batch_padded_size()) == ([], 3)
    iterator.reset()
    assert isinstance(next(iterator)[0][0], np.ndarray)


@pipeline_def(seed=1, batch_size=2)
def decoding(path, shift=0.0):
    jpegs, _ = fn.readers.file(file_root=path)
    images = fn.decoders.image(jpegs, file_root=path, shard_id=0, num_shards=1, random_shuffle=False)
    return images, fn.brightness(images, brightness_shift=shift)


def test_run_gives_tensors_until_it_gives_none(photos):
    shift = Pipeline.create_float_param(0.0)
    pipe = decoding(photos, shift=shift, batch_size=16).build()
    plain, same = pipe.run()
    assert (plain.batch_size(), plain.layout(), plain.dtype()) == (16, "NHWC", "uint8")
    assert np.array_equal(plain.at(3), same.at(3))
    plain.copy_data(target := np.ones(plain.dimensions(), np.uint8))
    assert plain.max_shape() == [target.shape[2], target.shape[1]]
    assert np.array_equal(torch.from_dlpack(plain)[0, :70], target[0, :70])
    assert np.array_equal(target[0, :70], plain.at(0))
    assert (pipe.get_image_labels()[-1], pipe.get_remaining_images()) == (2, 5)
    pipe.update_float_param(255.0, shift)
    assert pipe.run()[1].at(0).min() == 255
    assert (pipe.is_empty(), pipe.run(), pipe.run()) == (True, None, None)
    pipe.rocal_reset_loaders()
    assert pipe.get_remaining_images() == 21
    assert pipe.timing_info().decode_time > 0
    pipe.rocal_release()


def test_nothing_is_dropped_silently(photos):
    with pytest.warns(UserWarning, match="`mean` of a pipeline has no effect"):
        Pipeline(mean=[1, 2, 3])
    with pytest.raises(GraphError, match="unknown setting 'batchsize'"):
        decoding(photos, batchsize=3)
    with pytest.raises(TypeError, match="keywords"):
        pipeline_def(lambda **options: None)
    with pytest.raises(GraphError, match="inside `with pipe:`"):
        fn.readers.file(file_root=photos)
    with pytest.raises(ImportError, match="not in rocal_py"):
        importlib.import_module("rocal_py.plugin.tf")


def test_arguments_may_be_positional_in_rocals_order(photos):
    settings = Pipeline(4, 2, 1, 9, True, 3, True, 0, False).settings
    assert (settings.seed, settings.prefetch_queue_depth, settings.device) == (9, 3, "cuda:1")
    with pytest.raises(TypeError, match="'prefetch_queue_depth' is given by position and by keyword"):
        Pipeline(4, 2, 1, 9, True, 3, prefetch_queue_depth=2)
    pipe = training_pipeline(photos)
    for iterator in (
        ROCALGenericIterator(pipe, types.NCHW, False, [1] * 3, [0] * 3, types.FLOAT, "cuda", 1),
        ROCALClassificationIterator(pipe, 0, False, True, False, False, False, "cuda", 1),
    ):
        assert (iterator.device, iterator.device_id) == ("cuda", 1)
    with pytest.raises(GraphError, match="takes one pipeline"):
        ROCALClassificationIterator([pipe])


def test_rocals_ways_to_write_a_crop_and_a_layout(photos):
    with Pipeline(2) as pipe:
        images = fn.decoders.image(fn.readers.file(photos)[0], decoder_type=types.DECODER_ROCJPEG)
        with pytest.raises(GraphError, match="cannot be 'NDHWC'"):
            fn.crop(images, output_layout=types.NDHWC)
        pipe.set_outputs(
            fn.center_crop(images, crop=(3, 10, 12), output_layout=types.NONE),
            fn.crop(images, crop=[], crop_h=10, crop_w=12),
        )
    assert [output.dimensions() for output in pipe.run()] == [[2, 10, 12, 3]] * 2


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (fn.vignette, lambda x: fn.vignette(x, vignette=0.5)),
        (fn.saturation, fn.nop),
        (lambda x: fn.blur(x, window_size=None, sigma=0.0), lambda x: fn.blur(x, window_size=3)),
        (lambda x: fn.crop(x, crop=(9, 8), crop_h=0, crop_w=0), lambda x: fn.crop(x, crop=(9, 8))),
    ],
)
def test_rocals_defaults_mean_what_they_do_there(written, meant):
    assert np.array_equal(run(pictures(20, 30), written), run(pictures(20, 30), meant))
