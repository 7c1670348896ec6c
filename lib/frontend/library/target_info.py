"""`tl.target_info`: questions about the target that the kernel is being compiled for."""

import triton
import triton.language as tl


@triton.constexpr_function
def is_cuda():
    return tl.target_info.current_target().backend == "cuda"


@triton.constexpr_function
def cuda_capability_geq(major, minor=0):
    return is_cuda() and tl.target_info.current_target().arch >= major * 10 + minor


@triton.constexpr_function
def is_hip():
    """Ridge has no target of AMD's."""
    return False


is_hip_cdna3 = is_hip_cdna4 = is_hip_gfx1250 = is_hip
