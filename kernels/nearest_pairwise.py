import triton
import triton.language as tl


@triton.jit
def nearest_pairwise(scores, queries, points, norms, dim, DIM: tl.constexpr):
    """scores[q, p] = norms[p] - 2 * queries[q] . points[p], with a program for each pair.

    With norms[p] = |points[p]|^2, the least score of a row marks the query's nearest point.
    All are row-major; needs DIM >= dim. Grid: (n_points, n_queries).
    """
    p = tl.program_id(0).to(tl.int64)
    q = tl.program_id(1).to(tl.int64)
    dims = tl.arange(0, DIM)
    query = tl.load(queries + q * dim + dims, mask=dims < dim, other=0.0).to(tl.float32)
    point = tl.load(points + p * dim + dims, mask=dims < dim, other=0.0).to(tl.float32)
    score = tl.load(norms + p) - 2 * tl.sum(query * point, axis=0)
    tl.store(scores + q * tl.num_programs(0) + p, score)
