"""CUDA tensors, through the stand-in driver and a stand-in for the little of torch that is used."""

import pytest
from harness import ROOT, run_script

DRIVER = ROOT / "build" / "test" / "driver"

SCRIPT = """
import sys, types
import numpy as np
import ridge
import ridge.language as tl

class Tensor:
    dtype, is_cpu, is_cuda, device = np.dtype("float32"), False, True, "cuda:1"
    def __init__(self, array):
        self.buffer, self.size = ridge._core.Buffer.copy_to("cuda:1", array.tobytes()), array.size
    def get_device(self): return 1
    def data_ptr(self): return self.buffer.address
    def is_contiguous(self): return True
    def numel(self): return self.size
    def values(self): return set(np.frombuffer(self.buffer.read(), np.float32).tolist())

streams = {1: 0}
torch = sys.modules["torch"] = types.ModuleType("torch")
torch.Tensor = Tensor
torch.cuda = types.SimpleNamespace(
    is_initialized=lambda: True,
    current_device=lambda: 1,
    current_stream=lambda device: types.SimpleNamespace(cuda_stream=streams[device]),
)

@ridge.jit
def increment(x, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i) + 1)

x = Tensor(np.zeros(256, np.float32))
"""


@pytest.fixture
def run(tmp_path):
    if not (DRIVER / "libcuda.so.1").exists():
        pytest.skip("the stand-in driver needs the CUDA Toolkit")
    return lambda source: run_script(tmp_path, SCRIPT + source, LD_LIBRARY_PATH=str(DRIVER))


def test_a_tensor_runs_on_its_gpu_and_the_current_stream(run):
    printed = run("""
print(increment[(2,)](x, 128).metadata.device, x.values())
streams[1] = 0xBAD0
try:
    increment[(2,)](x, 128)
except ridge.Error:
    print("the driver saw the stream")
host = np.zeros(256, np.float32)
print(increment[(2,)](host, 128).metadata.device, set(host.tolist()))
""")
    assert printed == "cuda:1 {1.0}\nthe driver saw the stream\ncpu {1.0}\n"


def test_the_driver_describes_the_gpu(run):
    printed = run("""
active = ridge.runtime.driver.active
target, properties = active.get_current_target(), active.utils.get_device_properties(1)
print(target.backend, target.arch >= 80, properties["multiprocessor_count"] > 50)
""")
    assert printed == "cuda True True\n"


def test_tuning_restores_device_memory(run):
    printed = run("""
tuned = ridge.autotune([ridge.Config({"BLOCK": n}) for n in (64, 128)], [])(increment)
tuned[lambda meta: (256 // meta["BLOCK"],)](x)
print(tuned.report["device"], tuned.report["measured"], x.values())
""")
    assert printed == "cuda:1 True {1.0}\n"
