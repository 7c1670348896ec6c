"""The blocks that are worth trying for a kernel that Inductor has generated."""

import math
from typing import NamedTuple

from ridge import _core
from ridge._helpers import next_power_of_2

# The elements of a tile: enough to hide the cost of a program, and few enough for the L1 cache.
_TILE = 2048
# A program has at least this many elements before the work is shared among more programs.
_LEAST_WORK = 16384
# A row from this length on is prefetched best alone.
_LONG_ROW = 512
# A side of a tile that is read along one axis and written along another.
_TRANSPOSED_SIDE = 64


class Axis(NamedTuple):
    prefix: str
    size: int
    """A guess, where it is dynamic."""
    max_block: int
    """Inductor leaves out the masks that no block up to this needs. 0 if it has fixed the block."""
    grid_dim: int | None
    """None for a reduction's axis."""
    runs: int
    """How many accesses run along this axis in memory."""

    @property
    def knob(self) -> str:
        return f"{self.prefix.upper()}BLOCK"


def _fill(axes: list[Axis]) -> dict[str, int]:
    """A tile that is as long as can be along the axis that memory runs along."""
    whole = {axis: max(next_power_of_2(axis.size), 1) for axis in axes}
    order = sorted(reversed([axis for axis in axes if axis.max_block]), key=lambda axis: -axis.runs)
    is_transposed = sum(axis.runs > 0 and axis.grid_dim is not None for axis in order) > 1
    left = _TRANSPOSED_SIDE**2 if is_transposed else _TILE
    row = math.prod(whole[a] for a in axes if not a.max_block and a.grid_dim is None)
    left //= row
    chosen = {}
    for axis in order:
        most = _TRANSPOSED_SIDE if is_transposed and axis.runs else axis.max_block
        most = 1 if row >= _LONG_ROW else most
        chosen[axis.knob] = max(min(whole[axis], most, left), 1)
        left //= chosen[axis.knob]
        row = max(row, chosen[axis.knob])
    return chosen


def count_programs(axes: list[Axis], blocks: dict[str, int]) -> int:
    return math.prod(-(-a.size // blocks.get(a.knob, 1)) for a in axes if a.grid_dim is not None)


def choose_first(axes: list[Axis]) -> dict[str, int]:
    """Blocks for the launches before any timing."""
    blocks = _fill(axes)
    wanted = _core.count_threads()
    for axis in sorted(axes, key=lambda axis: axis.runs):
        # Threads should not share cache lines.
        least = _TRANSPOSED_SIDE if axis.runs else 1
        while axis.grid_dim is not None and blocks.get(axis.knob, 1) > least:
            programs = count_programs(axes, blocks)
            if programs >= wanted or math.prod(a.size for a in axes) <= 2 * programs * _LEAST_WORK:
                break
            blocks[axis.knob] //= 2
    return blocks


def list_candidates(axes: list[Axis]) -> list[dict[str, int]]:
    """The first choice and its neighbours. They differ only along the grid's axes."""
    first = choose_first(axes)
    candidates = [first]
    for axis in axes:
        if axis.grid_dim is not None and axis.max_block:
            block, most = first[axis.knob], min(axis.max_block, max(next_power_of_2(axis.size), 1))
            others = {max(block // 4, 1), min(block * 4, most)} - {block}
            candidates += [first | {axis.knob: other} for other in sorted(others)]
    return candidates
