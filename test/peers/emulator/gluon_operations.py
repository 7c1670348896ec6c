"""Gluon kernels, which can ask for the forms of `tcgen05` that Triton's compiler seldom chooses."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell, hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

# The order of four scales for each of 128 or 256 rows in shared memory, by the bits of an offset.
BAND = gl.constexpr([[0, 1], [0, 2]] + [[row, 0] for row in (32, 64, 1, 2, 4, 8, 16)])
TWO_BANDS = gl.constexpr([*BAND.value, [128, 0]])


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


@gluon.jit
def stage(source, ROWS: gl.constexpr, COLUMNS: gl.constexpr, SPLIT: gl.constexpr, shared):
    layout: gl.constexpr = gl.BlockedLayout([1, 4], [32, 1], [4, 1], [1, 0], SPLIT)
    shared.store(gl.load(source + tile_offsets(ROWS, COLUMNS, layout)))
    return shared


@gluon.jit
def stage_operand(source, ROWS: gl.constexpr, DEPTH: gl.constexpr):
    type: gl.constexpr = source.dtype.element_ty
    layout: gl.constexpr = gl.NVMMASharedLayout.get_default_for(
        [ROWS, DEPTH], type, cga_layout=[[1, 0]]
    )
    return stage(
        source, ROWS, DEPTH, [[1, 0]], gl.allocate_shared_memory(type, [ROWS, DEPTH], layout)
    )


@gluon.jit
def stage_scales(source, ROWS: gl.constexpr, PART: gl.constexpr, BITS: gl.constexpr):
    """Each block has the rows from `PART` times its rank on."""
    order: gl.constexpr = gl.SharedLinearLayout(BITS, [[PART, 0]])
    split: gl.constexpr = [[1 if PART else 0, 0]]
    shared = stage(source, ROWS, 4, split, gl.allocate_shared_memory(gl.uint8, [ROWS, 4], order))
    layout: gl.constexpr = blackwell.TensorMemoryScalesLayout(split)
    return shared, blackwell.allocate_tensor_memory(gl.uint8, [ROWS, 4], layout)


@gluon.jit
def pair_product(a, b, c, a_scales, b_scales, N: gl.constexpr, FORMAT: gl.constexpr):
    """256 rows of 64 or 128 bytes. The lhs is either scaled, or in tensor memory."""
    in_pair: gl.constexpr = blackwell.TensorMemoryLayout((128, N), 1, [[1, 0]], two_ctas=True)
    sums = blackwell.allocate_tensor_memory(gl.float32, [256, N], in_pair)
    depth: gl.constexpr = 128 if FORMAT == "e4m3" else 64
    rhs = stage_operand(b, N, depth).permute((1, 0))
    done = mbarrier.allocate_mbarrier()
    mbarrier.init(done, count=1)
    if FORMAT == "fp16":
        rows: gl.constexpr = blackwell.TensorMemoryLayout((128, depth), 1, [[1, 0]], two_ctas=True)
        lhs = blackwell.allocate_tensor_memory(gl.float16, [256, depth], rows)
        lhs.store(gl.load(a + tile_offsets(256, depth, lhs.get_reg_layout())))
        hopper.fence_async_shared(cluster=True)
        hopper.cluster.barrier()
        blackwell.tcgen05_mma(lhs, rhs, sums, use_acc=False, mbarriers=[done])
    else:
        lhs = stage_operand(a, 256, depth)
        staged_left, left = stage_scales(a_scales, 256, 128, BAND)
        staged_right, right = stage_scales(b_scales, N, 0, TWO_BANDS if N == 256 else BAND)
        hopper.fence_async_shared(cluster=True)
        hopper.cluster.barrier()
        blackwell.tcgen05_copy(staged_left, left)
        blackwell.tcgen05_copy(staged_right, right)
        blackwell.tcgen05_mma_scaled(
            lhs, rhs, sums, left, right, FORMAT, FORMAT, use_acc=False, mbarriers=[done]
        )
    mbarrier.wait(done, 0)
    mbarrier.invalidate(done)
    layout: gl.constexpr = sums.get_reg_layout()
    gl.store(c + tile_offsets(256, N, layout), sums.load(layout))
