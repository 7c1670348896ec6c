"""The gradient of each expert's weights, which sums over as many tokens as the expert got."""

import triton
import triton.language as tl


@triton.jit
def expert_gradient(
    x, d_y, d_w, order, starts, N, K, BN: tl.constexpr, BK: tl.constexpr, BT: tl.constexpr
):
    """`order` lists the rows of x [token, K] by expert; d_y [row, N] is in that order already."""
    expert = tl.program_id(2)
    n, k = tl.program_id(0) * BN + tl.arange(0, BN), tl.program_id(1) * BK + tl.arange(0, BK)
    end = tl.load(starts + expert + 1)
    acc = tl.zeros((BN, BK), tl.float32)
    for first in range(tl.load(starts + expert), end, BT):
        t = first + tl.arange(0, BT)
        token, live = tl.load(order + t, mask=t < end, other=0), t[:, None] < end
        gradient = tl.load(
            d_y + t[:, None] * N + n[None, :], mask=live & (n[None, :] < N), other=0.0
        )
        rows = tl.load(x + token[:, None] * K + k[None, :], mask=live & (k[None, :] < K), other=0.0)
        acc = tl.dot(gradient.T, rows, acc)
    inside = (n[:, None] < N) & (k[None, :] < K)
    tl.store(d_w + (expert * N + n[:, None]) * K + k[None, :], acc, mask=inside)
