"""Gluon kernels, which can ask for the forms of `tcgen05` that Triton's compiler seldom chooses."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell


@gluon.jit
def tile_offsets(ROWS: gl.constexpr, COLUMNS: gl.constexpr, layout: gl.constexpr):
    rows = gl.arange(0, ROWS, layout=gl.SliceLayout(1, layout))
    return rows[:, None] * COLUMNS + gl.arange(0, COLUMNS, gl.SliceLayout(0, layout))[None, :]


@gluon.jit
def through_tensor_memory(x, out, ROWS: gl.constexpr, STORE: gl.constexpr, LOAD: gl.constexpr):
    layout: gl.constexpr = blackwell.TensorMemoryLayout((ROWS, 64), col_stride=1)
    memory = blackwell.allocate_tensor_memory(x.dtype.element_ty, (ROWS, 64), layout)
    stored: gl.constexpr = memory.get_reg_layout(instr_variant=STORE)
    loaded: gl.constexpr = memory.get_reg_layout(instr_variant=LOAD)
    memory.store(gl.load(x + tile_offsets(ROWS, 64, stored)))
    gl.store(out + tile_offsets(ROWS, 64, loaded), memory.load(loaded))
