"""Compiles, side by side, what every recipe needs for its first batch on a machine."""

import numpy as np
import torch

from rocal_py.builtins.ahead import compile_ahead
from rocal_py.codecs.jpeg.gpu import decoder, indexer
from rocal_py.codecs.jpeg.segments import read_headers
from rocal_py.codecs.record import IMAGE_RECORD
from rocal_py.kernels.gpu.launcher import compile_together
from rocal_py.kernels.gpu.linking import ROW, link
from rocal_py.plan.planner import schedule
from rocal_py.system.machine import usable_cores

_HELPED_CORES = 4  # with fewer, starting the processes takes as long as they save


def start_compiling(device: torch.device, reads_jpegs: bool) -> None:
    """Starts on the slowest of the host's kernels in other processes, and on the decoder's on threads."""
    if usable_cores() >= _HELPED_CORES:
        numbers = np.zeros(0, np.int32)
        if reads_jpegs:
            compile_ahead(read_headers, np.zeros(0, IMAGE_RECORD))
        compile_ahead(schedule, 0, 0, True, True, numbers, numbers)
        compile_ahead(link, 0, 0, numbers, np.zeros(0, ROW), 0, 0)
    if reads_jpegs:
        compile_together(device, [*indexer.usual_calls(), *decoder.usual_calls()], wait=False)
