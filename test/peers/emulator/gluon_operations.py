"""Gluon kernels, which can ask for the forms of `tcgen05` that Triton's compiler seldom chooses."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell, hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma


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


@gluon.jit
def cluster_product(a, b, c, K, SUMS: gl.constexpr, MULTICAST: gl.constexpr):
    """One tile of `c` for a whole cluster. The descriptors' layouts say who holds what."""
    lhs = gl.allocate_shared_memory(a.dtype, a.block_shape, a.layout)
    rhs = gl.allocate_shared_memory(b.dtype, b.block_shape, b.layout)
    is_hopper: gl.constexpr = isinstance(SUMS, gl.NVMMADistributedLayout)
    in_pairs: gl.constexpr = not is_hopper and SUMS.two_ctas
    full = mbarrier.allocate_mbarrier(two_ctas=in_pairs)
    mbarrier.init(full, count=1)
    if is_hopper:
        sums = gl.zeros(c.block_shape, gl.float32, SUMS)
    else:
        empty = mbarrier.allocate_mbarrier()
        commits: gl.constexpr = blackwell.tcgen05_mma_barrier_count([lhs, rhs], MULTICAST, in_pairs)
        mbarrier.init(empty, count=commits)
        memory = blackwell.allocate_tensor_memory(gl.float32, c.block_shape, SUMS)

    depth: gl.constexpr = a.block_shape[1]
    for step in range(K // depth):
        mbarrier.expect(full, a.nbytes_per_cta + b.nbytes_per_cta)
        tma.async_load(a, [0, step * depth], full, lhs, multicast=MULTICAST)
        tma.async_load(b, [step * depth, 0], full, rhs, multicast=MULTICAST)
        mbarrier.wait(full, step & 1, deps=[lhs, rhs])
        if is_hopper:
            sums = hopper.warpgroup_mma(lhs, rhs, sums)
            hopper.cluster.barrier()
        else:
            blackwell.tcgen05_mma(
                lhs, rhs, memory, use_acc=step > 0, multicast=MULTICAST, mbarriers=[empty]
            )
            mbarrier.wait(empty, step & 1, deps=[lhs, rhs])

    mbarrier.invalidate(full)
    if not is_hopper:
        mbarrier.invalidate(empty)
        sums = memory.load()
    staged = gl.allocate_shared_memory(c.dtype, c.block_shape, c.layout, sums)
    hopper.fence_async_shared()
    tma.async_store(c, [0, 0], staged)
    tma.store_wait(0)
