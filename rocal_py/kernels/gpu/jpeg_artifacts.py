"""The GPU's side of `jpeg_compression`. `cpu/jpeg_artifacts.py` says what the stages and the params are.

The arithmetic is in the CPU's order, because a coefficient that rounded the other way would move by a whole
quantum. The scratch memory holds Y, Cb and Cr as planes of bytes, each with the size of the input. Chroma
fills the top left quarter of its planes.
"""

import triton
import triton.language as tl

from rocal_py.formulas import jpeg, jpeg_artifacts
from rocal_py.kernels.gpu.codegen import Formula
from rocal_py.kernels.gpu.gathers import load
from rocal_py.kernels.gpu.generated import triton_function
from rocal_py.kernels.gpu.kernel import VALUE
from rocal_py.kernels.gpu.rows import HEIGHT, PARAMS, SCRATCH, WIDTH, Block, Constant, Pixels, pointer_at

_DCT = tl.constexpr(tuple(jpeg_artifacts.DCT.ravel().tolist()))
_QUANTIZATION_TABLES = tl.constexpr(tuple(jpeg_artifacts.QUANTIZATION_TABLES.ravel().tolist()))

_to_ycbcr = triton_function(Formula(jpeg_artifacts.to_ycbcr, VALUE * 3))
_mean_chroma = triton_function(Formula(jpeg_artifacts.mean_chroma, VALUE * 2))
_scale_quantum = triton_function(Formula(jpeg_artifacts.scale_quantum, VALUE * 2))
_quantize = triton_function(Formula(jpeg_artifacts.quantize, VALUE * 2))
_to_level = triton_function(Formula(jpeg_artifacts.to_level, VALUE))
_upsample = triton_function(Formula(jpeg.upsample, ("int32",) * 5))
_to_rgb = triton_function(Formula(jpeg_artifacts.to_rgb, VALUE * 3))


@triton.jit
def compress(
    step: Block, program: Block, programs: Block, size: Constant, element: Constant, channels: Constant
) -> None:
    """Fills the planes with the whole input, after quantising it. It is the setup of `decompress`.

    A program takes `size // 64` blocks of one plane at a time, as a tensor of (block, row, column).
    """
    width, height = tl.load(step + WIDTH), tl.load(step + HEIGHT)
    percent = tl.load(pointer_at(step + PARAMS, tl.float32))
    row, column = tl.arange(0, 8)[None, :, None], tl.arange(0, 8)[None, None, :]
    plane = 0 * width
    while plane < 3:
        is_chroma = tl.minimum(plane, 1)
        columns, rows = (width + is_chroma) >> is_chroma, (height + is_chroma) >> is_chroma
        across = tl.cdiv(columns, 8)
        start = program * (size // 64)
        while start < across * tl.cdiv(rows, 8):
            block = start + tl.arange(0, size // 64)[:, None, None]
            x, y = tl.broadcast(block % across * 8 + column, block // across * 8 + row)
            if plane == 0:
                values = _load_plane(step, plane, x, y, element, channels)
                entries = _quantization_table(row * 8 + column, 0)
            else:
                values = _load_halved(step, plane, x, tl.minimum(y, rows - 1), element, channels)
                entries = _quantization_table(row * 8 + column, 1)
            coefficients = _transform(_transform(values, row, 1, False), column, 2, False)
            coefficients = _quantize(coefficients, _scale_quantum(entries, percent))
            values = _transform(_transform(coefficients, row, 1, True), column, 2, True)
            levels = _to_level(values).to(tl.int32).to(tl.uint8)
            tl.store(_plane(step, plane) + (y * width + x), levels, (x < columns) & (y < rows))
            start += programs * (size // 64)
        plane += 1


@triton.jit
def _plane(step: Block, plane: Block) -> Block:
    """Returns a pointer to Y, Cb or Cr, which are planes 0, 1 and 2."""
    return pointer_at(step + SCRATCH, tl.uint8) + plane * tl.load(step + WIDTH) * tl.load(step + HEIGHT)


@triton.jit
def _load_plane(
    step: Block, plane: Block, x: Block, y: Block, element: Constant, channels: Constant
) -> Block:
    """Returns the Y, Cb or Cr of the input's pixels. Past its edges, the last row and column repeat."""
    scale = tl.div_rn(1.0, tl.load(pointer_at(step + PARAMS, tl.float32) + 1))
    r, g, b, _ = load(step, x, y, element, channels if channels >= 3 else 1)
    luma, cb, cr = _to_ycbcr(r * scale, g * scale, b * scale)
    return tl.where(plane == 0, luma, tl.where(plane == 1, cb, cr))


@triton.jit
def _load_halved(
    step: Block, plane: Block, x: Block, y: Block, element: Constant, channels: Constant
) -> Block:
    """Returns Cb or Cr at half the input's size."""
    total = tl.full(x.shape, 0, tl.float32)
    for k in tl.static_range(4):
        total += _load_plane(step, plane, 2 * x + k % 2, 2 * y + k // 2, element, channels)
    return _mean_chroma(total, (x & 1).to(tl.float32))


@triton.jit
def _quantization_table(index: Block, table: Constant) -> Block:
    """Returns entries of luma's table, which is number 0, or of chroma's. `index` is row × 8 + column."""
    entries = tl.full(index.shape, 0, tl.float32)
    for k in tl.static_range(64):
        entries = tl.where(index == k, _QUANTIZATION_TABLES[k // 8 * 16 + table * 8 + k % 8], entries)
    return entries


@triton.jit
def _transform(blocks: Block, index: Block, axis: Constant, inverse: Constant) -> Block:
    """Returns the DCT, or its inverse, along one axis of the blocks. `index` counts along that axis."""
    total = tl.full(blocks.shape, 0, tl.float32)
    for k in tl.static_range(8):
        weights = tl.full(index.shape, 0, tl.float32)
        for i in tl.static_range(8):
            weights = tl.where(index == i, _DCT[8 * k + i if inverse else 8 * i + k], weights)
        line = tl.sum(tl.where(index == k, blocks, 0.0), axis, keep_dims=True)  # a tensor cannot be indexed
        total = tl.fma(tl.broadcast_to(line, blocks.shape), tl.broadcast_to(weights, blocks.shape), total)
    return total


@triton.jit
def decompress(step: Block, x: Block, y: Block, element: Constant, channels: Constant) -> Pixels:
    """Returns the colours of the planes that `compress` has made. Alpha is kept as it is."""
    unit = tl.load(pointer_at(step + PARAMS, tl.float32) + 1)
    grey = tl.load(_plane(step, 0) + (y * tl.load(step + WIDTH) + x)).to(tl.float32)
    r, g, b = _to_rgb(grey, _load_doubled(step, 1, x, y), _load_doubled(step, 2, x, y))
    return r * unit, g * unit, b * unit, load(step, x, y, element, channels)[3]


@triton.jit
def _load_doubled(step: Block, plane: Constant, x: Block, y: Block) -> Block:
    """Returns Cb or Cr at full size, centred on 0."""
    width = tl.load(step + WIDTH)
    near_x, far_x = _nearest_halves(x, width)
    near_y, far_y = _nearest_halves(y, tl.load(step + HEIGHT))
    near, far = _plane(step, plane) + near_y * width, _plane(step, plane) + far_y * width
    level = _upsample(
        tl.load(near + near_x).to(tl.int32),
        tl.load(near + far_x).to(tl.int32),
        tl.load(far + near_x).to(tl.int32),
        tl.load(far + far_x).to(tl.int32),
        8 - (x & 1),
    )
    return (level - 128).to(tl.float32)


@triton.jit
def _nearest_halves(at: Block, length: Block) -> tuple[Block, Block]:
    """Along an axis of this length, returns the chroma value nearest to a pixel, and the next nearest."""
    return at >> 1, tl.minimum(tl.maximum((at >> 1) + 2 * (at & 1) - 1, 0), (length - 1) >> 1)
