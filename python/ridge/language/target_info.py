"""Questions about the target.

In a kernel they concern the target that it is being compiled for, and on the host the driver's.
"""

import sys
from typing import Any


def current_target() -> Any:
    """Has a `backend`, "cuda" or "cpu", an `arch` and a `warp_size`."""
    # The runtime builds on the language, so it cannot be imported from here.
    return sys.modules["ridge.runtime"].driver.active.get_current_target()


def is_cuda() -> bool:
    return current_target().backend == "cuda"


def cuda_capability_geq(major: int, minor: int = 0) -> bool:
    return is_cuda() and current_target().arch >= major * 10 + minor


def is_hip() -> bool:
    """Ridge has no target of AMD's."""
    return False


is_hip_cdna3 = is_hip_cdna4 = is_hip_gfx1250 = is_hip
