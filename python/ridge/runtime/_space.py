"""A space to search, for a kernel that comes with no configurations."""

import itertools
import math
import random

# The sides worth trying for a tile with one, two or more sides to choose. The cost model drops
# what does not suit the device, so these cover both a GPU's small tiles and a CPU's large ones.
_SIDES = {
    1: (64, 128, 256, 512, 1024, 2048, 4096, 8192),
    2: (4, 16, 32, 64, 128, 256, 1024),
    3: (16, 32, 64, 128, 256),
}
_MAX_AREA = 1 << 16
# A knob with "GROUP" in its name counts tiles rather than elements.
_GROUPS = (1, 8)
# Every point costs a run of the front end.
_MAX_POINTS = 256


def _get_area(sides: tuple[int, ...]) -> int:
    return math.prod(sorted(sides)[-2:])


def propose(knobs: list[str]) -> list[tuple[dict[str, int], int, int]]:
    """Values for the knobs, each with a number of warps and of stages."""
    groups = [name for name in knobs if "GROUP" in name.upper()]
    sides = [name for name in knobs if name not in groups]
    choices = _SIDES.get(len(sides), _SIDES[3] if len(sides) < 5 else (32, 64))
    points = [
        dict(zip(sides + groups, tile + counts, strict=True))
        for tile in itertools.product(choices, repeat=len(sides))
        if _get_area(tile) <= _MAX_AREA
        for counts in itertools.product(_GROUPS, repeat=len(groups))
    ]
    if len(points) > _MAX_POINTS:
        points = random.Random(0).sample(points, _MAX_POINTS)
    # Stages pipeline the loads of a dot, whose tile has several sides.
    stages = (2, 3, 4) if len(sides) > 1 else (3,)
    return list(itertools.product(points, (4, 8), stages))
