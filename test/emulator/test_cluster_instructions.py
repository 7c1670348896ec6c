"""Clusters in hand-written PTX: their registers, each way into a peer's memory, and the faults."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ridge

SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"
INIT = f"mbarrier.init.shared.b64 [own + 32], 1; {SYNC}"
WAIT = "again: mbarrier.try_wait.parity.shared.b64 p, [own + 32], 0; @!p bra again;"
EXPECT = "mbarrier.arrive.expect_tx.shared.b64 _, [own + 32], {};"
READ = "ld.shared.b32 x, [own];"
SEND = "st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [peer], rank, [peer + 32];"


def run(body, grid=(2, 1, 1), cluster=2, directive=""):
    """Each block has one thread, whose `x` is returned. `peer` is the `own` of the next rank."""
    ptx = f""".version 8.5\n.target sm_90a\n.address_size 64
    .entry test(.param .u64 out) {directive} {{
      .shared .align 16 .b8 memory[64];
      .reg .pred p, first; .reg .b32 x, y, rank, own, peer; .reg .b64 at, wide;
      mov.u32 rank, %cluster_ctarank; setp.eq.u32 first, rank, 0; mov.u32 own, memory;
      add.u32 y, rank, 1; rem.u32 y, y, %cluster_nctarank; mapa.shared::cluster.u32 peer, own, y;
      {body}
      mad.lo.u32 y, %ctaid.y, %nctaid.x, %ctaid.x;
      ld.param.u64 at, [out]; mad.wide.u32 at, y, 4, at; st.global.b32 [at], x;
    }}"""
    out = np.zeros((grid[1], grid[0]), np.int32)
    ridge.emulator.launch(ptx, "test", grid, 1, 0, [out], cluster=cluster)
    return out


def test_the_registers_place_a_block_in_its_cluster():
    y, x = np.indices((4, 6))
    for name, expected in {
        "%cluster_ctarank": y % 2 * 3 + x % 3,
        "%cluster_nctarank": 6,
        "%clusterid.x": x // 3,
        "%clusterid.y": y // 2,
        "%nclusterid.y": 2,
        "%cluster_ctaid.x": x % 3,
        "%cluster_nctaid.y": 2,
    }.items():
        assert_array_equal(run(f"mov.u32 x, {name};", (6, 4, 1), (3, 2)), expected)


@pytest.mark.parametrize(
    "body",
    [
        f"{SYNC} st.shared::cluster.b32 [peer], rank; {SYNC} {READ}",
        f"st.shared.b32 [own], 0; {SYNC} red.shared::cluster.add.u32 [peer], rank; {SYNC} {READ}",
        f"""{SYNC} cvta.shared.u64 wide, memory; mapa.u64 wide, wide, y; st.b32 [wide], rank;
        {SYNC} {READ}""",
        f"""{INIT} st.shared::cluster.b32 [peer], rank;
        mbarrier.arrive.release.cluster.shared::cluster.b64 _, [peer + 32]; {WAIT} {READ}""",
        f"{INIT} {SEND} {EXPECT.format(4)} {WAIT} {READ}",
        f"""st.shared.v4.b32 [own + 16], {{rank, rank, rank, rank}}; fence.proxy.async; {INIT}
        cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes
          [peer], [own + 16], 16, [peer + 32]; {EXPECT.format(16)} {WAIT} {READ} {SYNC}""",
        "add.u32 y, rank, 3; and.b32 y, y, 3; mapa.shared::cluster.u32 y, own, y;"
        "getctarank.shared::cluster.u32 x, y;",
    ],
    ids=["store", "atomic", "generic", "arrival", "st.async", "bulk copy", "getctarank"],
)
def test_each_block_learns_the_rank_before_its_own(body):
    assert_array_equal(run(body, (8, 1, 1), 4), [[3, 0, 1, 2] * 2])


@pytest.mark.parametrize(
    "body, message",
    [
        ("st.shared::cluster.b32 [peer], 1;", "may not have started"),
        (f"{SYNC} @first st.shared::cluster.b32 [peer], 1;", "(has|may have) exited"),
        (f"{SYNC} @!first st.shared::cluster.b32 [peer], 1;", "(has|may have) exited"),
        (f"{INIT} {SEND} {SYNC}", "may have exited"),
        (f"{SYNC} {SEND} {INIT}", "uninitialised mbarrier|race"),
        (f"{SYNC} st.shared.b32 [own], 7; st.shared::cluster.b32 [peer], 1; {SYNC}", "race"),
        (f"{SYNC} st.shared.b32 [peer], 1; {SYNC}", "cannot reach the shared memory of another"),
        ("barrier.cluster.arrive; barrier.cluster.arrive;", "again before its wait"),
        (f"{INIT} @first bra on; {WAIT} on: {SYNC}", "deadlock(.|\n)*of program \\(1, 0, 0\\)"),
    ],
)
def test_faults(body, message):
    with pytest.raises(ridge.KernelFault, match=message):
        run(body)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"grid": (3, 1, 1)}, "does not divide into clusters"),
        ({"directive": ".reqnctapercluster 4"}, r"requires clusters of \(4, 1, 1\)"),
        ({"directive": ".explicitcluster", "cluster": None}, "gives the size of its clusters"),
        ({"grid": (32, 1, 1), "cluster": 32}, "blocks in a cluster"),
    ],
)
def test_launches_that_a_card_refuses(options, message):
    with pytest.raises(ridge.Error, match=message):
        run("", **options)
