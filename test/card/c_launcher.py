"""The GEMM as a library of ahead-of-time C."""

import ctypes
import subprocess

from harness import ROOT

# It needs more shared memory than a kernel gets without asking, and on Hopper tensor maps.
VARIANT = "M=256,N=256,K=256,BLOCK_M=128,BLOCK_N=64,BLOCK_K=64,GROUP_M=8,num_warps=4,num_stages=4"


class Matmul:
    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))
        self.library.matmul_launch.argtypes = [ctypes.c_void_p] * 4 + [ctypes.c_int32] * 9
        self.library.matmul_last_error.restype = ctypes.c_char_p

    def launch(self, stream, a, b, c, m, n, k):
        """Takes the addresses of row-major matrices of fp16."""
        status = self.library.matmul_launch(stream, a, b, c, m, n, k, k, 1, n, 1, n, 1)
        assert status == 0, self.library.matmul_last_error().decode()


def build_matmul(folder, capability, *options, knobs=""):
    flags = f"--target=sm_{capability}", "--emit=c", "--set=dtype=fp16"
    flags += f"--variant={VARIANT}{knobs}", *options
    kernel, library = ROOT / "kernels/matmul.py", folder / "matmul.so"
    subprocess.run([ROOT / "build/bin/ridge", "compile", kernel, *flags, "-o", folder], check=True)
    flags = "-shared", "-fPIC", "-O1", "-pthread", "-ldl"
    subprocess.run(["cc", folder / "matmul.c", "-o", library, *flags], check=True)
    return Matmul(library)
