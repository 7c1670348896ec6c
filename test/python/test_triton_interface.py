"""The host interface that libraries written for Triton use."""

import collections
import importlib
import subprocess
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import run_python, triton_aliased

import ridge
import ridge.language as tl
from ridge.errors import Unsupported
from ridge.tools.tensor_descriptor import TensorDescriptor


@pytest.fixture
def triton():
    with triton_aliased(), ridge.knobs.runtime.scope(), ridge.knobs.compilation.scope():
        yield importlib.import_module("triton")


def define_scale(**options):
    @ridge.jit(**options)
    def scale(out, x, factor, n, BLOCK: tl.constexpr = 16):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + i, tl.load(x + i, mask=i < n) * factor, mask=i < n)

    return scale


def make_arrays():
    return np.zeros(32, np.float32), np.arange(32, dtype=np.float32)


SIGNATURE = {"out": "*fp32", "x": "*fp32", "factor": "fp32", "n": "i64", "BLOCK": "constexpr"}
ALIGNED = {(0,): [["tt.divisibility", 16]]}


@pytest.mark.parametrize("device", ["cpu", "emu:sm_80"], indirect=True)
def test_a_kernel_compiled_from_a_signature_runs(triton, device):
    kernel = triton.compile(
        triton.compiler.ASTSource(define_scale(), SIGNATURE, {"BLOCK": 8}, ALIGNED)
    )
    assert (kernel.metadata.signature, kernel.metadata.device) == (
        "*fp32:16,*fp32,fp32,i64,8",
        device,
    )
    out, x = make_arrays()
    assert kernel[(4, 1, 1)](out, x, 2, 32) is kernel
    assert out.tolist() == (2 * x).tolist()
    # The bits are taken as the signature says, and a promise of alignment is not relied on.
    handles = kernel.function, kernel.packed_metadata, None, None, None
    kernel.run(1, 1, 1, 0, *handles, out[1:], x.view(np.int32), 3.0, 3, 8)
    assert out[:5].tolist() == [0, 0, 3, 6, 8]
    with pytest.raises(TypeError, match="takes 5 arguments, but 2"):
        kernel[(1,)](out, x)


def test_a_signature_gives_the_types_of_scalars_and_of_tuples_parts(triton):
    @ridge.jit
    def square(out, n, pair, num_warps: tl.constexpr):
        tl.store(out, n * n + pair[0] * pair[0] * pair[1] + num_warps)

    signature = {"out": "*i64", "n": "i64", "pair": ("i64", "constexpr")}
    source = triton.compiler.ASTSource(square, signature, {(2, 1): 3, "num_warps": 2})
    out = np.zeros(1, np.int64)
    triton.compile(source, options={"num_warps": 2})[(1,)](out.ctypes.data, 1 << 20, (1 << 21, 3))
    assert out[0] == 13 * 2**40 + 2


def test_a_signature_may_hold_descriptors(triton):
    @ridge.jit
    def copy(to, source):
        to.store([0, 0], source.load([4, 0]))

    x, out = np.arange(160, dtype=np.float32).reshape(8, 20), np.zeros((4, 16), np.float32)
    descriptors = [TensorDescriptor.from_tensor(each, [4, 16]) for each in (out, x)]
    kinds = map(triton.runtime.jit.mangle_type, descriptors)
    source = triton.compiler.ASTSource(copy, dict(zip(copy.arg_names, kinds, strict=True)))
    assert source.signature["to"] == "tensordesc<fp32[4, 16]>"
    triton.compile(source)[(1,)](*descriptors)
    assert (out == x[4:, :16]).all()


def test_compiling_for_a_card_that_is_not_there(triton):
    source = triton.compiler.ASTSource(define_scale(), SIGNATURE)
    target = triton.backends.compiler.GPUTarget
    kernel = triton.compile(source, target("cuda", 88, 32), {"num_warps": 2, "unknown": 1})
    assert ".target sm_87" in kernel.asm["ptx"]
    assert (kernel.metadata.num_warps, kernel.metadata.target.backend) == (2, "cuda")
    with pytest.raises(Unsupported, match="gfx942"):
        triton.compile(source, target("hip", "gfx942", 64))
    with pytest.raises(TypeError, match="'x' has neither a type nor a constant"):
        triton.compile(triton.compiler.ASTSource(define_scale(), {"out": "*fp32"}))


def test_attributes_of_a_function():
    scale = define_scale(do_not_specialize=["n"], repr=lambda s: f"scale_{s.constants['BLOCK']}")
    assert scale.src.startswith("def scale(") and scale.__globals__ is globals()
    assert [
        (p.name, p.is_constexpr, p.do_not_specialize, p.has_default) for p in scale.params[3:]
    ] == [
        ("n", False, True, False),
        ("BLOCK", True, False, True),
    ]
    out, x = make_arrays()
    assert scale[(2,)](out, x, 2.0, 32).name == "scale_16"
    scale._unsafe_update_src(scale.src.replace("* factor", "+ factor"))
    scale[(2,)](out, x, 2.0, 32)
    assert out.tolist() == (x + 2).tolist()
    assert len(scale.device_caches[0][0]) == 1


def test_launch_hooks_surround_each_launch(triton):
    scale = define_scale(launch_metadata=lambda grid, _, args: {"work": (grid, args["n"])})
    tuned = triton.autotune([triton.Config({"BLOCK": b}) for b in (8, 16)], ["n"])(scale)
    out, x = make_arrays()
    launch = lambda: tuned[lambda meta: (32 // meta["BLOCK"],)](out, x, 2.0, 32)  # noqa: E731
    launch()
    heard = []
    scale.add_pre_run_hook(lambda *args, **kwargs: out.fill(0))
    triton.knobs.runtime.launch_enter_hook = lambda about: heard.append(
        (about.get()["work"], out[1])
    )
    triton.knobs.runtime.launch_exit_hook = lambda about: heard.append(
        (about.get()["name"], out[1])
    )
    launch()
    assert heard == [(((32 // tuned.best_config.kwargs["BLOCK"], 1, 1), 32), 0), ("scale", 2)]


def test_a_hook_chain_runs_until_it_is_removed():
    chain, heard = ridge.knobs.runtime.launch_enter_hook, []
    scale = define_scale()
    chain.add(heard.append)
    try:
        scale[(2,)](*make_arrays(), 2.0, 32)
    finally:
        chain.remove(heard.append)
    scale[(2,)](*make_arrays(), 2.0, 32)
    assert len(heard) == 1


def test_load_hooks_hear_of_the_first_launch(triton):
    heard = []
    triton.knobs.runtime.kernel_load_start_hook = lambda module, *_: heard.append(module is None)
    triton.knobs.runtime.kernel_load_end_hook = lambda module, _, name, *rest: heard.append(name)
    scale = define_scale()
    for _ in range(2):
        scale[(2,)](*make_arrays(), 2.0, 32)
    assert heard == [True, "scale"]


@pytest.mark.parametrize("device", ["reference", "cpu", "emu:sm_90"], indirect=True)
def test_a_persistent_grid_sized_by_occupancy(triton, device):
    """The host code of Triton's tutorial on softmax."""

    @triton.jit
    def normalise(x, rows, BLOCK: tl.constexpr, num_stages: tl.constexpr):
        for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=num_stages):
            at = x + row * BLOCK + tl.arange(0, BLOCK)
            powers = tl.exp(tl.load(at))
            tl.store(at, powers / tl.sum(powers))

    limits = triton.runtime.driver.active.utils.get_device_properties(None)
    x = np.zeros((9, 1024), np.float32)
    kernel = normalise.warmup(x, 9, BLOCK=1024, num_stages=2, num_warps=8, grid=(1,))
    kernel._init_handles()
    by_registers = limits["max_num_regs"] // (kernel.n_regs * limits["warpSize"] * 8)
    each = min(by_registers, limits["max_shared_mem"] // kernel.metadata.shared)
    assert kernel[(min(each * limits["multiprocessor_count"], 9), 1, 1)](x, 9, 1024, 2) is kernel
    assert (x == 1 / 1024).all()


def test_compile_hooks_and_preload(triton):
    heard = []
    out, x = make_arrays()
    triton.knobs.runtime.jit_cache_hook = lambda **about: heard.append(about) or True
    assert define_scale()[(2,)](out, x[1:], 2.0, 1, num_warps=2) is None
    assert not out.any()
    (about,) = heard
    assert (about["fn"].name, about["is_manual_warmup"]) == ("define_scale.<locals>.scale", False)
    assert about["compile"]["constants"] == {(3,): 1, (4,): 16}

    triton.knobs.runtime.jit_cache_hook = None
    triton.knobs.runtime.jit_post_compile_hook = lambda **about: heard.append(about)
    scale = define_scale()
    kernel = scale.preload(about["compile"]["specialization_data"])
    assert scale[(2,)](out, x[1:], 2.0, 1, num_warps=2) is kernel
    assert scale.device_caches[0][0][heard[1]["key"]] is kernel
    assert [each["is_manual_warmup"] for each in heard] == [False, True]


def test_hooks_and_preload_for_a_kernel_that_takes_a_tuple(triton):
    @triton.jit
    def put(pair):
        tl.store(pair[0], pair[1][0] * pair[1][1])

    heard = []
    triton.knobs.runtime.jit_cache_hook = lambda **about: heard.append(about)
    out = make_arrays()[0]
    put[(1,)]((out, (2.0, 1)))
    assert (heard[0]["fn"].module, heard[0]["fn"].name) == (__name__, put.__qualname__)
    put.device_caches.clear()
    kernel = put.preload(heard[0]["compile"]["specialization_data"])
    assert put[(1,)]((out, (3.0, 1))) is kernel
    assert out[0] == 3

    put[(1,)](collections.namedtuple("Pair", "at factors")(out, (2.0, 1)))
    with pytest.raises(ridge.errors.Unsupported, match="named tuples"):
        put.preload(heard[-1]["compile"]["specialization_data"])


def test_a_tool_is_asked_for_its_version(triton, tmp_path, monkeypatch):
    tool = tmp_path / "ptxas"
    tool.write_text("#!/bin/sh\necho 'Cuda compilation tools, release 12.8, V12.8.93'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("TRITON_PTXAS_PATH", str(tool))
    assert triton.knobs.nvidia.ptxas.version == "12.8"


def test_listeners_and_dumps(triton, store, tmp_path, monkeypatch):
    heard = []
    triton.knobs.compilation.listener = lambda cache_hit, **_: heard.append(cache_hit)
    triton.knobs.compilation.dump_ir = True
    monkeypatch.setenv("TRITON_DUMP_DIR", str(tmp_path / "dump"))
    for _ in range(2):
        define_scale().warmup(np.float32, np.float32, 2.0, 32)
    assert heard == [False, True]
    assert "ridge.store" in next(tmp_path.glob("dump/*/scale.mlir")).read_text()

    monkeypatch.setattr(triton.knobs.autotuning, "listener", lambda **about: heard.append(about))
    triton.knobs.compilation.reset().listener = None
    configs = [triton.Config({"BLOCK": b}) for b in (32, 64)]
    for _ in range(2):
        tuned = triton.autotune(configs, ["n"])(define_scale())
        tuned[(1,)](*make_arrays(), 2.0, 32)
    assert [about["cache_hit"] for about in heard[2:]] == [False, True]
    assert set(tuned.configs_timings) == set(configs)
    assert tuned.configs_timings[tuned.best_config][0] == 1e3 * tuned.report["best"]["time_s"]


def test_knobs_reach_the_compiler(triton, monkeypatch):
    monkeypatch.setenv("RIDGE_DEVICE", "emu:sm_80")

    def fuses():
        kernel = define_scale().warmup(np.float32, np.float32, 2.0, 32, enable_fp_fusion=True)
        return kernel.metadata.enable_fp_fusion

    with triton.knobs.language.scope():
        triton.knobs.language.force_disable_fp_fusion = True
        assert not fuses()
    assert fuses()
    triton.knobs.compilation.override = True
    with pytest.raises(Unsupported, match=r"knobs\.compilation\.override"):
        fuses()


def test_a_subclass_of_the_autotuner_searches_by_itself(triton):
    class Own(triton.runtime.Autotuner):
        def run(self, *args, **kwargs):
            self.nargs = dict(zip(self.arg_names, args, strict=False))
            self.times = {
                c: self._bench(*args, config=c, **kwargs) for c in self.prune_configs(kwargs)
            }

    configs = [triton.Config({"BLOCK": b}) for b in (16, 32, 64)]
    pruning = {"early_config_prune": lambda cs, named, **_: cs[named["n"] // 32 :]}
    scale = define_scale()
    own = Own(scale, scale.arg_names, configs, ["n"], None, ["out"], prune_configs_by=pruning)
    own.do_bench = lambda launch, quantiles: launch() or list(quantiles)
    _, x = make_arrays()
    own[(1,)](x, x, 2.0, 32)
    assert list(own.times) == configs[1:] and x.tolist() == list(range(32))


def test_warming_up_side_by_side(triton):
    scale = define_scale()
    with ThreadPoolExecutor(2) as pool, triton.AsyncCompileMode(pool):
        kernels = [scale.warmup(np.float32, np.float32, 2.0, 32, block) for block in (16, 32, 16)]
    assert kernels[0] is kernels[2] and isinstance(kernels[1], triton.FutureKernel)
    assert scale[(1,)](*make_arrays(), 2.0, 32, 32) is kernels[1].result()


@pytest.mark.parametrize(
    "device, target, shared",
    [
        ("cpu", "cpu", 1 << 30),
        ("emu:sm_80", "cuda 80", 163 << 10),
        ("emu:sm_90", "cuda 90", 227 << 10),
    ],
    indirect=["device"],
)
def test_the_driver_presents_the_device(triton, device, target, shared):
    found = triton.runtime.driver.active.get_current_target()
    assert f"{found.backend} {found.arch}".startswith(target) and found.warp_size == 32
    assert triton.compiler.max_shared_mem(0) == shared
    active = [name for name, each in triton.backends.backends.items() if each.driver.is_active()]
    assert active == ["ridge" if device == "cpu" else "nvidia"]


def test_figures_of_an_emulated_card(triton, monkeypatch):
    monkeypatch.setenv("RIDGE_DEVICE", "emu:sm_80")
    count = triton.runtime.driver.active.utils.get_device_properties(0)["multiprocessor_count"]
    # NVIDIA gives 312 and 19.5 TFLOP/s for an A100's 108 multiprocessors at 1410 MHz.
    testing = triton.testing
    assert testing.get_max_tensorcore_tflops(tl.float16, 1410e3) * 108 / count == pytest.approx(
        312, 0.01
    )
    assert testing.get_max_simd_tflops(tl.float32, 1410e3) * 108 / count == pytest.approx(
        19.5, 0.01
    )
    assert testing.get_dram_gbps() == pytest.approx(2039, 0.01)


def test_locked_clocks_are_released(monkeypatch):
    commands = []
    monkeypatch.setattr(
        subprocess, "check_output", lambda command, text: commands.append(command[3])
    )
    with pytest.raises(KeyError), ridge.testing.set_gpu_clock(1000, 900):
        pass  # This machine has no memory bus to ask about.
    assert commands == [
        "--lock-gpu-clocks=1000,1000",
        "--lock-memory-clocks=900,900",
        "--reset-memory-clocks",
        "--reset-gpu-clocks",
    ]


def test_what_ridge_lacks_imports_and_refuses_by_name(triton):
    from triton.experimental import gluon
    from triton.experimental.gluon import language as gl
    from triton.experimental.gluon.language.nvidia.hopper import tma

    @triton.heuristics({})
    @gluon.jit
    def kernel(x: gl.tensor, N: gl.constexpr):
        pass

    with pytest.raises(Unsupported, match="gluon.jit function 'kernel'"):
        kernel[(1,)](1, 2)
    with pytest.raises(Unsupported, match=r"no triton\..*\.hopper\.tma\.async_load: .*Gluon"):
        tma.async_load()
    with pytest.raises(Unsupported, match=r"triton\.profiler\.start"):
        importlib.import_module("triton.profiler").start()
    with pytest.raises(ImportError):
        importlib.import_module("triton.experimental.tle")
    assert not hasattr(triton.backends.compiler, "AttrsDescriptor")


@pytest.mark.parametrize("device", ["cpu", "emu:sm_90"], indirect=True)
def test_ragged_descriptors_stop_at_the_end_of_a_run(triton, device):
    from triton.tools.ragged_tma import create_ragged_descriptor, load_ragged, store_ragged

    @ridge.jit
    def move(to, source, whole, first, count):
        block = load_ragged(source, first, count, [0, 0])
        whole.store([0, 0], block)
        store_ragged(to, first + 1, count - 1, [0, 0], block)

    x = np.arange(1, 257, dtype=np.float32).reshape(16, 16)
    to, whole = np.zeros_like(x), np.ones_like(x[:8])
    ragged = (create_ragged_descriptor(each, [8, 16]) for each in (to, x))
    move[(1,)](*ragged, TensorDescriptor.from_tensor(whole, [8, 16]), 3, 5)
    assert (whole[:5] == x[3:8]).all() and not whole[5:].any()
    assert (to[4:8] == x[3:7]).all() and np.count_nonzero(to) == 64


def test_files_kept_by_key(triton, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    folder = triton.runtime.cache.get_cache_manager("ab12")
    assert folder.get_file("a") is None and folder.get_group("all") is None
    folder.put_group("all", {"a": folder.put(b"text", "a")})
    (path,) = triton.runtime.cache.get_cache_manager("ab12").get_group("all").values()
    assert next(tmp_path.glob("*/a")).read_text() == "text" and path.startswith(str(tmp_path))


def test_subprocesses_get_the_alias(tmp_path):
    (tmp_path / "main.py").write_text(
        "import subprocess, sys\n"
        "code = 'import triton.language, ridge, importlib.metadata as m;"
        ' print(triton.jit is ridge.jit, m.version("triton") == triton.__version__)\'\n'
        "subprocess.run([sys.executable, '-c', code], check=True)"
    )
    done = run_python("-m", "ridge", tmp_path / "main.py")
    assert done.stdout == "True True\n", done.stderr


def test_anything_with_an_address_and_a_dtype_is_a_pointer():
    out, x = make_arrays()
    pointer = types.SimpleNamespace(dtype=tl.float32, data_ptr=lambda: x.ctypes.data + 4)
    define_scale()[(1,)](out, pointer, 2.0, 3)
    assert out[:4].tolist() == [2, 4, 6, 0]
