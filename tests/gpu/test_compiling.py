"""Every kernel compiles for NVIDIA's GPUs and AMD's. The kernels are found by recording their launches."""

import gc
import itertools

import numpy as np
import pytest
import torch
from PIL import Image

from rocal_py import fn
from rocal_py.codecs.jpeg.gpu import decoder, indexer
from rocal_py.engine.gpu.support import survey
from rocal_py.kernels.gpu import programs
from rocal_py.kernels.gpu.launcher import Launcher
from rocal_py.kernels.gpu.linking import LAUNCH
from rocal_py.pipeline import Pipeline
from rocal_py.plan.format import ELEMENTS
from rocal_py.plan.primitive import Primitive
from rocal_py.plan.step import NONE
from rocal_py.primitives import arithmetic, geometry, memory, pointwise, reductions, stencils
from tests.gpu.cross_compiling import TARGETS, Variant, compile_all, prepare_a_load, run_for
from tests.ops.harness import pictures, pipeline
from tests.ops.test_cases import CASES, call


@pytest.fixture(scope="module")
def shipped():
    """The primitives that are declared outright, and those that the ops' cases make, but for bands'."""
    modules = arithmetic, geometry, memory, pointwise, reductions, stencils
    found = {value for module in modules for value in vars(module).values() if isinstance(value, Primitive)}
    found |= {*map(memory.round_to_half, memory.HALVES)}
    for case in CASES:
        images = pictures(19, 27, *case.formats[0], count=1)
        session = pipeline(images, lambda image, case=case: call(case, image)).session
        found |= {primitive for primitive, _, _ in survey(session.graph, session.source)[0]}
    return sorted(
        found - {reductions.band_contrast, reductions.band_stretch}, key=lambda primitive: primitive.name
    )


def test_no_shipped_primitive_lacks_a_gpu_kernel(shipped):
    assert [primitive.name for primitive in shipped if primitive.gpu is None] == []


def launch_primitives(primitives):
    def launch(uses, head, dtype, channels):
        launches = np.array([(1, head, ELEMENTS.index(dtype), channels, 0, 1, 1)], LAUNCH)
        programs.Programs(uses).launch(torch.zeros(1, dtype=torch.int32), launches)

    # A switch over some pointwise primitives at a time, and then each head with no switch. One switch over
    # them all would take minutes. The first has every dtype.
    cases = [primitive for primitive in primitives if primitive.gpu.pointwise]
    for start in range(0, len(cases), len(ELEMENTS)):
        dtypes = itertools.repeat("uint8") if start else ELEMENTS
        uses = zip(cases[start : start + len(ELEMENTS)], dtypes, strict=False)
        launch([(*use, 4) for use in uses], NONE, "bfloat16", 4)
    for primitive in primitives:
        if primitive.gpu.gather or primitive.gpu.setup:
            launch([(primitive, "uint8", 3)], primitive.number, "uint8", 3)


def decode_jpegs(folder):
    Image.fromarray(pictures(16, 32, count=1)[0]).save(folder / "0.jpg")
    for cache, color, downscale in ("index", "rgb", False), ("none", "gray", False), ("none", "rgb", True):
        with Pipeline(batch_size=1, device="cuda", cache=cache) as pipe:
            image = fn.decoders.image(fn.readers.file(folder)[0], output_type=color, downscale=downscale)
            pipe.set_outputs(fn.resize(image, size=4))
        for _ in range(2):  # the second epoch finds the index
            list(pipe.loader())


@pytest.fixture(scope="module")
def found():
    """Keeps `variants` for the module's later tests."""
    return {}


@pytest.fixture
def variants(found, shipped, monkeypatch, tmp_path):
    """What a GPU would be asked to launch. Only the hand-written kernels are also run."""
    launch = Launcher.__call__

    def record(launcher, programs, arguments, *constants):
        found[Variant.of(launcher, arguments, constants)] = launcher
        if is_hand_written(launcher):
            launch(launcher, programs, arguments, *constants)

    monkeypatch.setattr(Launcher, "__call__", record)
    monkeypatch.setattr(programs, "compile_together", lambda device, calls: None)
    for sizes in programs.TILES, decoder._SHAPES, indexer._SHAPES:
        monkeypatch.setitem(sizes, "cpu", sizes["cuda"])
    if not found:
        launch_primitives(shipped)
        decode_jpegs(tmp_path)
    return found


def is_hand_written(launcher):
    return launcher._kernel.fn.__module__.startswith("rocal_py.")


def test_every_hand_written_kernel_is_found(variants):
    """If this fails, give `decode_jpegs` a pipeline that launches the new kernel."""
    launchers = {value for value in gc.get_objects() if type(value) is Launcher and is_hand_written(value)}
    assert launchers
    assert [launcher._kernel.fn.__name__ for launcher in launchers - {*variants.values()}] == []


@pytest.mark.parametrize("target", TARGETS)
def test_every_kernel_compiles(variants, target):
    run_for(target, compile_all, [*variants])


def test_preparing_compiles_and_says_so_only_the_first_time(tmp_path):
    first, second = (run_for("sm_90", prepare_a_load, TRITON_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first.count("compiling kernels") == 1
    assert "compiling kernels" not in second


def test_the_decoders_are_compiled_ahead_as_they_are_launched(variants):
    for launcher, arguments, *constants in [*decoder.usual_calls(), *indexer.usual_calls()]:
        examples = [torch.zeros(1, dtype=one) if isinstance(one, torch.dtype) else one for one in arguments]
        assert Variant.of(launcher, examples, tuple(constants)) in variants
