"""CUDA tensors, through the stand-in driver and a stand-in for the little of torch that is used."""

import pytest
from harness import ROOT, run_script, write_false_ptxas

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


def test_a_cooperative_launch_goes_to_the_driver_as_one(run):
    printed = run("""
import ctypes
count = ridge.runtime.driver.active.utils.get_device_properties(1)["multiprocessor_count"]
x = Tensor(np.zeros(count + 1, np.float32))
increment[(count + 1,)](x, 1)
increment[(count,)](x, 1, launch_cooperative_grid=True)
try:
    increment[(count + 1,)](x, 1, launch_cooperative_grid=True)
except ridge.OutOfResources:
    print(ctypes.CDLL("libcuda.so.1").standInCountCooperativeLaunches(), x.values())
""")
    assert printed == "1 {1.0, 2.0}\n"


def test_the_gpu_runs_what_the_chosen_ptxas_makes(run, tmp_path, monkeypatch):
    ptxas = write_false_ptxas(tmp_path, "s/0f3F800000/0f40400000/")
    script = "increment[(2,)](x, 128)\nprint(x.values())\n"
    monkeypatch.setenv("RIDGE_PTXAS", str(ptxas))
    assert run(script) == "{1.0}\n"
    monkeypatch.setenv("RIDGE_ASSEMBLER", "ptxas")
    assert run(script) == run(script) == "{3.0}\n"
    write_false_ptxas(tmp_path, "s/0f3F800000/0f40800000/;")
    assert run(script) == "{4.0}\n"


FOREIGN = """
import ctypes

class Foreign:
    "Has only DLPack, and says that its memory is on a GPU."
    def __init__(self, tensor): self.tensor, self.streams = tensor, []
    def __dlpack_device__(self): return 2, 1
    def __dlpack__(self, *, stream=None):
        self.streams.append(stream)
        capsule = np.zeros(256, np.float32).__dlpack__()
        open_capsule = ctypes.pythonapi.PyCapsule_GetPointer
        open_capsule.argtypes = [ctypes.py_object, ctypes.c_char_p]
        open_capsule.restype = ctypes.c_void_p
        # A DLTensor starts with the address, the kind of device and its number.
        place = open_capsule(capsule, b"dltensor")
        ctypes.c_uint64.from_address(place).value = self.tensor.data_ptr()
        (ctypes.c_int32 * 2).from_address(place + 8)[:] = self.__dlpack_device__()
        return capsule
"""


def test_dlpack_is_told_the_stream_of_the_launch(run):
    printed = run(
        FOREIGN
        + """
array = Foreign(x)
increment[(2,)](array, 128)
streams[1] = 0xBAD0
increment.warmup(array, 128)
print(array.streams, x.values())
"""
    )
    # DLPack calls the legacy default stream 1.
    assert printed == f"[1, {0xBAD0}] {{1.0}}\n"


def test_a_kernel_from_a_signature_moves_to_the_gpu_as_inductor_uses_it(run):
    printed = run("""
import pickle
from ridge.compiler import ASTSource
kernel = ridge.compile(ASTSource(increment, {"x": "*fp32"}, {"BLOCK": 128}))
copy = object.__new__(type(kernel))
kernel.metadata
vars(copy).update(pickle.loads(pickle.dumps(vars(kernel))))
print(copy.metadata.device[:3], copy.run and copy.metadata.device, copy.n_regs, copy.n_spills)
streams[1] = 0xBAD0
copy.run(2, 1, 1, 0, *[None] * 5, x, 128)
copy.run(2, 1, 1, 0, *[None] * 5, x.data_ptr(), 128)
print(x.values(), increment.warmup(np.float32, 64).metadata.device)
""")
    assert printed == "emu cuda:1 40 2\n{2.0} cuda:1\n"
