"""`num_ctas`: the programs of a cluster load once what they have in common."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from probes import clusters, roles
from probes.data import integers, product

import ridge
import ridge.language as tl

pytestmark = pytest.mark.parametrize("device", ["emu:sm_90"])


def replay(launch, cluster, edit=lambda ptx: ptx, blocks=1):
    """A `launch` that runs the PTX once more, and then has that run's `counters`."""

    def run(kernel, grid, *args, **meta):
        compiled = launch(kernel, grid, *args, **meta)
        about, code = compiled.metadata, edit(compiled.asm["ptx"])
        # A 1 is compiled in, as are the constexprs.
        passed = [
            value if isinstance(value, np.ndarray) else np.int32(value)
            for value, entry in zip(args, about.signature.split(","), strict=True)
            if entry[0] in "*i" and not entry.endswith(":1")
        ]
        grid = (blocks * grid[0], *grid[1:])
        run.counters = ridge.emulator.launch(
            code, about.name, grid, 32 * about.num_warps, about.shared, passed, cluster=cluster
        )
        return compiled

    return run


@pytest.mark.parametrize(
    "ctas, band, cluster, reads_of_a, reads_of_b",
    [
        (2, 8, 2, 4, 2),
        (2, 1, 2, 2, 4),
        (4, 2, 4, 2, 2),
        (8, 4, 8, 2, 1),
        (4, 8, 2, 4, 2),
        (2, 8, 1, 4, 4),
    ],
)
def test_each_cluster_reads_a_tile_once(launch, ctas, band, cluster, reads_of_a, reads_of_b):
    counted = replay(launch, cluster)
    assert clusters.banded_matmul(counted, ctas, band, k=96).remarks == []
    assert counted.counters.global_bytes_loaded == (reads_of_a + reads_of_b) * 256 * 96 * 2


@pytest.mark.parametrize("k, stages, warps", [(0, 3, 4), (16, 4, 8), (80, 2, 16), (77, 2, 4)])
def test_any_number_of_iterations(launch, k, stages, warps):
    options = {"tile": (64, 128, 32), "num_stages": stages, "num_warps": warps, "num_ctas": 2}
    assert "multicast" in roles.persistent_matmul(launch, "host_maps", k, **options).asm["ptx"]


@ridge.jit
def uneven(a, b, c, counts, starts, calls, K):
    """The second id picks the rows. Each program has its own number of steps and first column."""
    pid = tl.program_id(0) * tl.num_programs(1) + tl.program_id(1)
    count = tl.load(counts + pid)
    if count >= 0:
        left = tl.make_tensor_descriptor(a, [256, K], [K, 1], [64, 32])
        right = tl.make_tensor_descriptor(b, [128, K], [K, 1], [64, 32])
        total, start = tl.zeros((64, 64), tl.float32), tl.load(starts + pid)
        for k in range(0, count * 32, 32):
            lhs = left.load([tl.program_id(1) * 64, start + k])
            total = tl.dot(lhs, right.load([tl.program_id(0) * 64, k]).T, total)
        rows = tl.arange(0, 64)
        tl.store(c + (pid * 64 + rows[:, None]) * 64 + rows, total)
    tl.atomic_add(calls + pid, 1)


@pytest.mark.parametrize("ctas", [2, 4])
def test_programs_that_return_early_or_cannot_use_tma(launch, ctas):
    a, b = integers(256, 256, dtype=np.float16), integers(128, 256, dtype=np.float16)
    counts, starts = np.int32([[5, -1, 0, 7, 4, 6, 2, 6], [0, 0, 0, 8, 3, 0, 16, 16]])
    c, calls = np.zeros((8, 64, 64), np.float32), np.zeros(8, np.int32)
    compiled = launch(uneven, (2, 4), a, b, c, counts, starts, calls, 256, num_ctas=ctas)
    assert "multicast" in compiled.asm["ptx"] and (calls == 1).all()
    for pid, (depth, start) in enumerate(zip(32 * counts.clip(0), starts, strict=True)):
        lhs, rhs = a[pid % 4 * 64 :][:64, start:], b[pid // 4 * 64 :][:64]
        assert_array_equal(c[pid], product(lhs[:, :depth], rhs[:, :depth].T))


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"num_warps": 2}, "make num_warps 4, 8 or 16"),
        ({"disabled_optimisations": ["tma"]}, "only by TMA"),
        ({"num_stages": 1}, "has a producer that copies by TMA"),
        ({"launch_cooperative_grid": True}, "the launch is cooperative"),
    ],
)
def test_a_launch_that_cannot_share_runs_without_clusters(launch, options, cause):
    compiled = clusters.banded_matmul(launch, 2, 8, 64, 64, **options)
    assert ".cluster" not in compiled.asm["ptx"]
    assert any(re.search(f"num_ctas has no effect: .*{cause}", text) for text in compiled.remarks)


@pytest.mark.parametrize("count", [0, 3, 32])
def test_a_size_that_triton_refuses_is_an_error(launch, count):
    with pytest.raises(ridge.Error, match=f"num_ctas is {count}; it must be a power of two"):
        clusters.banded_matmul(launch, count, 8)


def without(pattern, count=0):
    def edit(ptx):
        edited, found = re.subn(pattern, "", ptx, count=count)
        assert found
        return edited

    return edit


def without_the_last_wait_for_peers(ptx):
    farewell = re.search(r"st\.async.*\{(%r\d+), \1, \1, \1\}", ptx).start()
    return ptx[:farewell] + without(r"mbarrier\.try_wait.*\s+.*again;|ld\.shared.*", 2)(
        ptx[farewell:]
    )


@pytest.mark.parametrize(
    "edit, message",
    [
        (without(r"barrier\.cluster.*;"), "may not have started, or set up its mbarriers"),
        (without_the_last_wait_for_peers, "has exited|may have exited|before the wait"),
    ],
    ids=["no barrier", "no farewell"],
)
def test_planted_faults_are_reported(launch, edit, message):
    with pytest.raises(ridge.KernelFault, match=message):
        clusters.banded_matmul(replay(launch, 2, edit), 2, 8, 128, 64)
