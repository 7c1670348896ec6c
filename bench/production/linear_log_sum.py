"""The logarithm of each row's sum of exponentiated logits, which never reach memory."""

import triton
import triton.language as tl


@triton.jit
def linear_log_sum(
    x, w, out, M, V, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, FLATTEN: tl.constexpr
):
    inputs = tl.make_tensor_descriptor(x, [M, K], [K, 1], [BM, BK])
    weights = tl.make_tensor_descriptor(w, [V, K], [K, 1], [BN, BK])
    m = tl.program_id(0) * BM
    top, total = tl.full([BM], float("-inf"), tl.float32), tl.zeros([BM], tl.float32)
    for n in tl.range(0, V, BN, flatten=FLATTEN):
        logits = tl.zeros((BM, BN), tl.float32)
        for k in range(0, K, BK):
            logits = tl.dot(inputs.load([m, k]), weights.load([n, k]).T, logits)
        logits = tl.where(n + tl.arange(0, BN)[None, :] < V, logits, float("-inf"))
        higher = tl.maximum(top, tl.max(logits, 1))
        total = total * tl.exp(top - higher) + tl.sum(tl.exp(logits - higher[:, None]), 1)
        top = higher
    rows = m + tl.arange(0, BM)
    tl.store(out + rows, top + tl.log(total), mask=rows < M)
