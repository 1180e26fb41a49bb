"""Generates AArch64 code for the kernels, and prints their names. Run it with no x86 features.

It finds each `CpuKernel` that an import, a case or a recipe makes, and each `@kernel` that the recipe calls.
"""

import gc
import importlib
import pkgutil
import re

from llvmlite import binding
from numba.core.dispatcher import Dispatcher

import rocal_py as rp
from rocal_py.builtins.kernel_cache import KernelCache
from rocal_py.kernels.cpu.kernel import CpuKernel
from tests.ops.harness import pictures, pipeline
from tests.ops.test_cases import CASES, call

TRIPLE = "aarch64-unknown-linux-gnu"


def instances(kind):
    return [each for each in gc.get_objects() if issubclass(type(each), kind)]


def libraries():
    """Yields the name and the Numba library of each kernel. Of a factory's variants, one is enough."""
    for module in pkgutil.walk_packages(rp.__path__, "rocal_py."):
        if re.match(r"rocal_py\.(kernels|primitives|codecs|fetch)\.(?!.*gpu)", module.name):
            importlib.import_module(module.name)
    next(rp.load("imagenet_train", data=rp.sample_data(), batch_size=2, num_threads=1).batches())
    for case in CASES:  # building a pipeline makes its kernels, but compiles none
        for format in case.formats:
            pipeline(pictures(*case.sizes[-1], *format, count=1), lambda image, case=case: call(case, image))

    # RGB bytes come first, since they have the most forms. A formula needs only one loop around it.
    def is_rgb(kernel):
        return not re.search(r"float|int16|_[124](_|$)", kernel._function.__qualname__)

    loops, formulas = set(), {None}
    for kernel in sorted(instances(CpuKernel), key=lambda kernel: (not is_rgb(kernel), kernel.number)):
        if kernel._function.__code__ not in loops or kernel.formula not in formulas:
            loops.add(kernel._function.__code__)
            formulas.add(kernel.formula)
            kernel.compile()
    for kernel in instances(CpuKernel):
        if kernel._compiled:
            yield kernel._function.__qualname__, kernel._compiled._library
    for function in instances(Dispatcher):
        if isinstance(function._cache, KernelCache):
            yield from ((function.__name__, compiled.library) for compiled in function.overloads.values())


def main():
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple(TRIPLE).create_target_machine(opt=1)
    for name, library in libraries():
        text = str(library._get_module_for_linking())  # a library from the disk cache has this too
        assert "define " in text, name
        text = text.replace("@llvm.x86.atomic", "@atomic")  # what the JIT made of Numba's reference counts
        assert not re.search(r"llvm\.x86|\basm\b", text), f"{name} holds x86 code"
        module = binding.parse_assembly(text)
        module.triple, module.data_layout = TRIPLE, str(machine.target_data)
        assert machine.emit_object(module), name
        print(name, flush=True)


if __name__ == "__main__":
    main()
