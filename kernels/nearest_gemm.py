import triton
import triton.language as tl


@triton.jit
def pack(score, index):
    """One int64 that orders as the pair (score, index) does."""
    bits = score.to(tl.int32, bitcast=True)
    ordered = tl.where(bits < 0, bits ^ 0x7FFFFFFF, bits)
    return (ordered.to(tl.int64) << 32) | index.to(tl.int64)


@triton.jit
def nearest_gemm(
    nearest,
    queries,
    points,
    norms,
    n_queries,
    n_points,
    dim,
    DIM: tl.constexpr,
    BLOCK_Q: tl.constexpr,
    BLOCK_P: tl.constexpr,
    SPAN: tl.constexpr,
):
    """The scores of nearest_pairwise as one GEMM, with the search for the least fused in.

    nearest[q] is an int64 that starts at its largest value, and ends with the index of the
    query's nearest point in its low 32 bits. Needs DIM >= dim, and SPAN a multiple of BLOCK_P.
    Grid: (cdiv(n_points, SPAN), cdiv(n_queries, BLOCK_Q)).
    """
    rows = tl.program_id(1) * BLOCK_Q + tl.arange(0, BLOCK_Q)
    lanes = tl.arange(0, BLOCK_P)
    dims = tl.arange(0, DIM)[None, :]
    row_ok = rows < n_queries
    tile = tl.load(queries + rows[:, None] * dim + dims, row_ok[:, None] & (dims < dim), other=0.0)

    least = tl.full((BLOCK_Q,), float("inf"), dtype=tl.float32)
    index = tl.zeros((BLOCK_Q,), dtype=tl.int32)
    first = tl.program_id(0) * SPAN
    for start in range(first, tl.minimum(first + SPAN, n_points), BLOCK_P):
        lane_ok = start + lanes < n_points
        block = points + tl.cast(start, tl.int64) * dim + lanes[:, None] * dim + dims
        candidates = tl.load(block, mask=lane_ok[:, None] & (dims < dim), other=0.0)
        norm = tl.load(norms + start + lanes, mask=lane_ok, other=float("inf"))
        scores = norm[None, :] - 2 * tl.dot(tile, tl.trans(candidates))
        score, lane = tl.min(scores, axis=1, return_indices=True)
        index = tl.where(score < least, start + lane, index)
        least = tl.minimum(least, score)
    tl.atomic_min(nearest + rows, pack(least, index), mask=row_ok, sem="relaxed")
