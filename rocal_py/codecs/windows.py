"""Calls a compiled decoder from Python, for many files at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.builtins.compiler import kernel
from rocal_py.builtins.memory import call
from rocal_py.codecs.record import IMAGE_RECORD, Records
from rocal_py.kernels.cpu.kernel import ADDRESSES, DECODE_ARGS, DECODED, CpuKernel
from rocal_py.system.buffers import ThreadMemory

scratch_memory = ThreadMemory()
"""Each thread's memory for the decoders."""


def call_decoder(
    decoder: CpuKernel, scratch_bytes: int, records: Records, positions: Any, fields: Mapping[str, Any]
) -> NDArray[np.bool_]:
    """Decodes a window of each record at these positions, and returns which the decoder has taken.

    `fields` are those of `DECODE_ARGS`, each one number or one for each position.
    """
    requests = np.zeros(len(positions), DECODE_ARGS)
    scratch = scratch_memory.get(scratch_bytes)
    requests["image"] = records.ctypes.data + IMAGE_RECORD.itemsize * np.asarray(positions)
    requests["scratch"] = scratch.ctypes.data
    for name, values in fields.items():
        requests[name] = values
    decoder.compile()
    _call_for_each(ADDRESSES[decoder.number], requests)
    return np.asarray(requests["status"] == DECODED)


@kernel
def _call_for_each(code: int, requests: NDArray[np.void]) -> None:
    for request in requests:
        call(code, request)
