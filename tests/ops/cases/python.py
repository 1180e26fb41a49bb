import numpy as np

from tests.ops.harness import GEOMETRY_FORMATS, Case

CASES = [
    Case("python_function", {"function": np.flipud}, np.flipud, worst=0, formats=GEOMETRY_FORMATS),
]
