"""The C functions of libdeflate, for kernels. They are those in the `deflate` package's extension module."""

import ctypes

import llvmlite.binding
from deflate import _deflate
from numba import types

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import address_of
from rocal_py.codecs.image import Bytes

_long = types.int64
_SIGNATURES = {
    "libdeflate_crc32": types.uint32(types.uint32, _long, _long),
    "libdeflate_alloc_decompressor": _long(),
    "libdeflate_zlib_decompress": types.int32(_long, _long, _long, _long, _long, _long),
    "libdeflate_free_decompressor": types.void(_long),
}
_library = ctypes.CDLL(_deflate.__file__)

IS_CALLABLE = all(hasattr(_library, name) for name in _SIGNATURES)
"""Whether this build of the package exports them. If not, no kernel that uses this module may be called."""

for _name in _SIGNATURES if IS_CALLABLE else ():
    llvmlite.binding.add_symbol(_name, ctypes.cast(_library[_name], ctypes.c_void_p).value)
_crc32, _new_decompressor, _decompress, _free_decompressor = (
    types.ExternalFunction(name, signature) for name, signature in _SIGNATURES.items()
)


@inline
def crc32(data: Bytes) -> int:
    """Returns the CRC-32 of contiguous bytes."""
    return int(_crc32(0, address_of(data), len(data)))


@inline
def inflate(compressed: Bytes, target: Bytes) -> bool:
    """Decompresses a zlib stream, and returns whether it is intact and fills the target exactly."""
    decompressor = _new_decompressor()
    if not decompressor:
        return False
    failure = _decompress(
        decompressor, address_of(compressed), len(compressed), address_of(target), len(target), 0
    )
    _free_decompressor(decompressor)
    return not failure
