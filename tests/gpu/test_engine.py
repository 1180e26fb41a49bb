"""`device: cuda` from files to tensors."""

import pickle
import tarfile

import numba
import numpy as np
import pytest
import torch
from PIL import Image

import rocal_py as rp
from rocal_py import fn
from rocal_py.engine.gpu import first_run, staging
from rocal_py.errors import DecodeError, SourceError
from rocal_py.pipeline import Pipeline
from rocal_py.plugin import generic, pytorch
from tests.fields.scenes import KINDS, every_field, left_half_mirrored, over, scene
from tests.gpu.comparing import REAL, assert_alike, assert_all_on_gpu, compare, grey_level
from tests.ops import annotated
from tests.ops.harness import pictures, pipeline

DEVICE = "cuda" if REAL else "cpu"


def write(folder, name, height, width, **options):
    (folder / "class").mkdir(exist_ok=True)
    image = Image.fromarray(pictures(height, width, count=1, seed=width)[0])
    image.save(folder / "class" / name, **{"quality": 5, **options})  # the interpreter is paid by the symbol
    return folder / "class" / name


def train(data, **overrides):
    return rp.load("imagenet_train", data=data, **{"size": 8, "batch_size": 8, "seed": 1, **overrides})


@pytest.fixture
def pngs(tmp_path):
    for number in range(6):
        write(tmp_path, f"{number}.png", 12, 14 + number)
    return tmp_path


def test_every_kind_of_file_joins_the_batch(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    write(tmp_path, "plain.jpg", 16, 24)
    write(tmp_path, "turned.jpg", 24, 16, exif=turned)
    write(tmp_path, "progressive.jpg", 16, 24, progressive=True)
    write(tmp_path, "other.png", 16, 24)
    write(tmp_path, "downscaled.jpg", 300, 300)
    pipe = train(tmp_path, device="cuda")
    (batch,) = pipe.loader()
    assert {batch.images.device.type, batch.labels.device.type} == {DEVICE}
    assert_alike(batch, next(train(tmp_path).batches()), grey_level(pipe))
    assert_all_on_gpu(pipe)
    assert (pipe.stats()["gpu"]["gpu_decodes"], pipe.stats()["gpu"]["cpu_decodes"]) == (3, 2)


def test_files_in_gpu_memory_are_read_again_only_if_they_change(tmp_path):
    paths = [write(tmp_path, f"{number}.jpg", 8, 8 + number) for number in range(2)]
    write(tmp_path, "other.png", 9, 9)

    def decoding(**settings):
        with Pipeline(batch_size=3, **settings) as pipe:
            pipe.set_outputs(fn.decoders.image(fn.readers.file(file_root=tmp_path)[0]))
        return pipe

    pipe, expected = decoding(device="cuda", gpu_cache_size="1MB"), next(decoding().batches())
    assert_alike(*pipe.batches(), expected, worst=0)
    assert_alike(*pipe.batches(), expected, worst=0)
    stats = pipe.stats()["gpu"]
    assert stats["resident_hits"] == 2
    assert 0 < stats["resident_bytes"] <= 10**6

    paths[0].write_bytes(paths[1].read_bytes())
    changed = next(decoding().batches())
    for _ in range(2):
        assert_alike(*pipe.batches(), changed, worst=0)
    assert pipe.stats()["gpu"]["resident_hits"] == 2 + 1 + 2


def test_bad_files(pngs):
    whole = write(pngs, "cut.jpg", 32, 32, quality=95).read_bytes()
    (pngs / "class" / "cut.jpg").write_bytes(whole[: len(whole) * 3 // 4])
    with pytest.raises(DecodeError, match=r"cut\.jpg"):
        next(train(pngs, device="cuda").batches())
    (pngs / "class" / "text.jpg").write_text("no picture")
    for policy in ("skip", "replace"):
        pipe = train(pngs, device="cuda", on_error=policy)
        assert_alike(next(pipe.batches()), next(train(pngs, on_error=policy).batches()), grey_level(pipe))
        assert len(pipe.stats()["bad_files"]) == 2


def test_a_missing_file_is_named(pngs):
    pipe = train(pngs, device="cuda")
    (pngs / "class" / "3.png").unlink()
    with pytest.raises(SourceError, match=r"3\.png"):
        next(pipe.batches())


def test_an_update_counts_from_the_next_batch():
    gain = rp.create_float_parameter(1.0)
    images = np.full((4, 5, 5, 3), 100, np.uint8)
    pipe = pipeline(images, lambda image: fn.brightness(image, brightness=gain), batch_size=1, device="cuda")
    seen = []
    for number, (batch,) in enumerate(pipe.loader()):
        seen.append(batch)
        rp.update_float_parameter(number / 2, gain)
    assert [batch.max().item() for batch in seen] == [100, 0, 50, 100]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_bfloat16_and_channels_last(pngs, device):
    (plain, _), (images, _) = (
        next(iter(train(pngs, device=device, **more).loader()))
        for more in ({}, {"output_dtype": "bfloat16", "channels_last": True})
    )
    assert images.is_contiguous(memory_format=torch.channels_last)
    assert not images.is_contiguous()
    assert torch.equal(images, plain.bfloat16())


def test_annotations_are_tensors_on_the_device(tmp_path):
    def make(**settings):
        def graph(image):
            return fn.rotate(fn.resize(fn.flip(image, horizontal=None), resize_shorter=16), angle=90)

        wanted = "boxes labels keypoints mask instance_masks targets"
        return annotated.pipeline(tmp_path, graph, wanted, batch_size=2, **settings)

    annotated.write_scenes(tmp_path)
    pipe = make(device="cuda")
    batch = next(iter(pipe.loader()))
    assert {batch.boxes[1].device.type, batch.mask[1].device.type, batch.targets[1]["boxes"].device.type} == {
        DEVICE
    }
    assert_alike(batch, next(make().batches()))
    assert_all_on_gpu(pipe)


def test_copy_paste_sees_its_masks_on_the_host(tmp_path):
    def make(**settings):
        def graph(image):
            return fn.copy_paste(fn.resize(image, size=16), share=1, max_overlap=1)

        return annotated.pipeline(tmp_path, graph, "boxes keypoints instance_masks", batch_size=2, **settings)

    annotated.write_scenes(tmp_path)
    pipe, plain = make(device="cuda"), make()
    assert_alike(next(iter(pipe.loader())), next(plain.batches()))
    assert pipe.stats()["boxes"] == plain.stats()["boxes"]


@pytest.mark.parametrize("limit", ["MAX_SOURCE_BYTES", "MAX_ARENA_BYTES"])
def test_a_batch_that_is_too_large_runs_on_the_cpu(pngs, limit, monkeypatch, caplog):
    monkeypatch.setattr(staging, limit, 100)
    pipe = train(pngs, device="cuda")
    (batch,) = pipe.loader()
    assert batch.images.device.type == DEVICE
    assert_alike(batch, next(train(pngs).batches()), worst=0)
    assert pipe.stats()["gpu"]["cpu_batches"] == 1
    assert pipe.stats()["gpu"]["on_cpu"][0] in caplog.text


def test_the_other_ways_to_run_a_pipeline(pngs):
    pipe = pickle.loads(pickle.dumps(train(pngs, device="cuda", batch_size=2)))
    first = pipe.peek(2)
    assert np.array_equal(pipe.sample(int(first.info.ids[1])).images, first.images[1])
    assert pipe.apply(pngs / "class" / "0.png").device.type == DEVICE
    assert np.array_equal(np.asarray(pipe.run()[0]), first.images)
    (images,), labels = next(generic.ROCALClassificationIterator(pipe))
    assert type(images) is type(labels) is np.ndarray
    (images,), labels = next(pytorch.ROCALClassificationIterator(pipe))
    assert {images.device.type, labels.device.type} == {DEVICE}


def test_samples_that_take_pixels_from_others(tmp_path):
    def graph(image):
        return fn.mosaic(fn.resize(image, resize_longer=12), size=20)

    scenes = annotated.write_scenes(tmp_path)
    gpu, cpu = (annotated.pipeline(scenes, graph, "boxes mask", device=name) for name in ("cuda", "cpu"))
    assert_alike(gpu.peek(2), cpu.peek(2))
    assert_all_on_gpu(gpu)
    mixed = compare(pictures(9, 11), lambda image: fn.cutmix(fn.mixup(image, num_classes=2), num_classes=2))
    assert_all_on_gpu(mixed)


@pytest.mark.parametrize("kind", ["records", "stored index", "data set"])
def test_other_sources(kind, tmp_path):
    (folder := tmp_path / "files").mkdir()
    paths = [write(folder, f"{number}.jpg", 8, 9 + number) for number in range(2)]
    with tarfile.open(tmp_path / "shard.tar", "w") as shard:
        for path in paths:
            shard.add(path, path.name)

    def grey(**settings):
        with Pipeline(batch_size=2, cache="index", cache_dir=str(tmp_path / "index"), **settings) as pipe:
            if kind == "data set":
                pipe.set_outputs(fn.readers.dataset([(Image.open(path).copy(), 0) for path in paths])[0])
            else:
                files = (
                    fn.readers.webdataset(str(tmp_path / "shard.tar"))
                    if kind == "records"
                    else fn.readers.file(folder)[0]
                )
                pipe.set_outputs(fn.decoders.image(files, output_type="gray"))
        return pipe

    expected, pipe = next(grey().batches()), grey(device="cuda")
    assert_alike(next(pipe.batches()), expected, worst=0)
    assert_all_on_gpu(pipe)
    assert pipe.stats()["gpu"]["gpu_decodes"] == (0 if kind == "data set" else 2)


def test_saved_state_and_previews(pngs):
    pipe = train(pngs, device="cuda", batch_size=3)
    loader, resumed = pipe.loader(), train(pngs, device="cuda", batch_size=3).loader()
    batches = iter(loader)
    next(batches)
    resumed.load_state_dict(loader.state_dict())
    assert_alike(next(iter(resumed)), next(batches), worst=0)
    assert "random_resized_crop" in pipe.explain()
    pipe.show(2).save(pngs / "preview.png")
    assert "device: cuda" in pipe.to_yaml()


def test_small_batches_are_planned_and_launched_together(pngs, monkeypatch):
    launches, launch = [], staging.StagedBatch.launch
    monkeypatch.setattr(staging.StagedBatch, "launch", lambda *arguments: launches.append(launch(*arguments)))
    pipe = train(pngs, device="cuda", batch_size=2, channels_last=True)
    maker = pipe.session.maker
    epoch = pipe.session.sampler.epoch(0, pipe.session.seed)
    specs = [pipe.session.spec_of(epoch.batch(index)[0]) for index in range(3)]
    jobs = [maker.start(spec) for spec in specs]
    maker.run_whole(jobs)
    batches = [maker.finish(job).batch for job in jobs]
    assert len(launches) == 1
    assert len({batch.images.untyped_storage().data_ptr() for batch in batches}) == 3
    for batch, spec in zip(batches, specs, strict=True):
        assert_alike(batch, pipe.session.make_batch(spec), worst=0)
    assert_all_on_gpu(pipe)


def test_the_hosts_kernels_are_compiled_ahead_as_they_are_called(tmp_path, monkeypatch):
    asked = {}
    monkeypatch.setattr(first_run, "usable_cores", lambda: 4)
    monkeypatch.setattr(first_run, "compile_ahead", lambda kernel, *like: asked.setdefault(kernel, like))
    write(tmp_path, "0.jpg", 8, 8)
    next(train(tmp_path, device="cuda").batches())
    assert len(asked) == 3
    for kernel, arguments in asked.items():
        assert tuple(map(numba.typeof, arguments)) in kernel.signatures


@rp.custom_op("pixel")
def gpu_engine_picky(value, *, limit=1000.0):
    if value > limit:
        raise ValueError
    return 255 - value


def test_a_node_with_no_gpu_kernel_takes_only_its_inputs_to_the_cpu():
    def graph(image):
        inverted = fn.gpu_engine_picky(fn.brightness(image, brightness=0.8), p=0.5)
        return fn.normalize(fn.resize(inverted, size=(6, 8)), stats="imagenet")

    stats = compare(pictures(9, 21, count=4), graph, falls_back=True).stats()["gpu"]
    assert stats["on_cpu"][0].startswith("gpu_engine_picky#0 and the ops before it run on the CPU")
    assert not stats["cpu_batches"]


def test_a_users_batches_and_size_buckets(pngs):
    order = [[5], [1, 1, 2], [0, 4]]
    pipe = train(pngs, device="cuda")
    for ours, theirs in zip(*(one.loader(batch_sampler=order) for one in (pipe, train(pngs))), strict=True):
        assert_alike(ours, theirs, grey_level(pipe))
    assert_all_on_gpu(pipe)

    def bucketed(device):
        with Pipeline(batch_size=4, seed=0, device=device) as pipe:
            files, _ = fn.readers.file(pngs, buckets=[[8, 9], [6, 10]])
            pipe.set_outputs(fn.resize_to_bucket(fn.decoders.image(files)))
        return pipe

    for ours, theirs in zip(bucketed("cuda").loader(), bucketed("cpu").batches(), strict=True):
        assert_alike(ours, theirs, 1)


def test_the_repeats_of_a_sample_share_its_file(tmp_path):
    write(tmp_path, "plain.jpg", 16, 24)
    write(tmp_path, "other.png", 16, 24)

    def repeating(**settings):
        with Pipeline(4, seed=0, **settings) as pipe:
            image = fn.decoders.image(fn.readers.file(tmp_path, indices=[1, 0, 1, 0])[0])
            pipe.set_outputs(fn.crop(image, crop=5, position="random"))
        return pipe

    assert_alike(next(iter(repeating(device="cuda").loader())), next(repeating().batches()), 1)


@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_every_kind_of_field_comes_to_the_device(on_error):
    def outputs(image):
        image = fn.pad(left_half_mirrored(image), top=1)
        tokens = fn.field(image, "caption", map=lambda text: {"ids": [len(text), ord(text[-1])]})
        extra = {"tokens": tokens, "valid": image.fields["flow.valid"], "content": image.pixel_mask}
        return every_field(image) | extra | {"targets": image.detr_targets}

    items = [scene(0), scene(1) | {"seg": None} if on_error == "skip" else scene(1), scene(2), scene(3)]
    cpu, gpu = (
        over(items, outputs, {"batch_size": 2, "on_error": on_error, "device": device}, fields=KINDS)
        for device in ("cpu", "cuda")
    )
    for ours, theirs in zip(gpu.loader(), cpu.batches(), strict=True):
        assert_alike(ours, theirs)
        assert ours.caption_ == theirs.caption_
        assert {ours.tokens["ids"].device.type, ours.masks_[0].device.type} == {DEVICE}
    assert not gpu.stats()["gpu"]["cpu_batches"]


def test_the_gpu_decodes_a_second_image_too(tmp_path):
    for name, side in ("low", 8), ("high", 16):
        (tmp_path / name).mkdir()
        Image.fromarray(scene(side)["image"][:side, :side]).save(tmp_path / name / "0.jpg")
    cpu, gpu = (
        rp.load(
            "super_resolution",
            data=tmp_path / "low",
            targets=tmp_path / "high",
            size=5,
            seed=0,
            device=device,
        )
        for device in ("cpu", "cuda")
    )
    assert_alike(next(iter(gpu.loader())), next(cpu.batches()), 1 / 255)
    assert gpu.stats()["gpu"]["gpu_decodes"] == 2
