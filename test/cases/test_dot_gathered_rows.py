"""A dot fed by gathered rows and by weight pages looked up inside the loop scatters exact results
and skips padding slots.
"""

import numpy as np

import ridge
import ridge.language as tl


@ridge.jit
def routed(x, slots, table, pages, out, n_tokens, n_pages, S: tl.constexpr):
    group = tl.program_id(0)
    i = tl.arange(0, S)
    token = tl.load(slots + group * S + i)
    real = (token < n_tokens)[:, None]
    acc = tl.zeros([S, S], tl.float32)
    for j in range(n_pages):
        page = tl.load(
            table + group * n_pages + j
        )  # this load must run ahead of the one it addresses
        rows = tl.load(
            x + token[:, None] * (n_pages * S) + j * S + i[None, :], mask=real, other=0.0
        )
        acc = tl.dot(rows, tl.load(pages + page * S * S + i[:, None] * S + i[None, :]), acc)
    tl.store(out + token[:, None] * S + i[None, :], acc, mask=real)


def test_dot_gathered_rows(launch):
    rng = np.random.default_rng(30)
    x, pages = rng.integers(-4, 5, (27, 48)), rng.integers(-4, 5, (5, 16, 16))
    slots = (
        rng.permutation(np.r_[np.arange(25), np.full(7, 1 << 20)]).astype(np.int64).reshape(2, 16)
    )
    table = np.array([[4, 0, 2], [1, 1, 3]], np.int32)
    want = np.full((27, 16), 0.5)  # tokens 25 and 26 are not routed anywhere
    for group in range(2):
        tokens = slots[group][slots[group] < 27]
        want[tokens] = x[tokens] @ pages[table[group]].reshape(48, 16)
    for stages in (1, 4):
        out = np.full((27, 16), 0.5, np.float32)
        launch(
            routed,
            (2,),
            x.astype(np.float16),
            slots,
            table,
            pages.astype(np.float16),
            out,
            27,
            3,
            S=16,
            num_warps=2,
            num_stages=stages,
        )
        np.testing.assert_array_equal(out, want)
