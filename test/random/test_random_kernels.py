"""Random kernels give their oracle's result on every device."""

import functools
import random
from pathlib import Path

import campaign
import harness
import pytest
from choices import Choices, shrink
from trial import Trial

FINDINGS = sorted(Path(__file__).parent.glob("findings/*.py"))


@pytest.fixture(scope="module")
def make_trial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("random")

    @functools.cache
    def make(seed, generate=campaign.generate):
        path = folder / f"{generate.__name__}_{seed}.py"
        path.write_text(generate(Choices(random.Random(seed))))
        return Trial(path)

    return make


def check(trial, device):
    if not trial.can_judge(device):
        pytest.skip("the interpreter is the oracle, or the programs must run at once")
    trial.check(device, is_guarded=True)


@pytest.mark.parametrize("seed", range(80))
def test_random_kernel(seed, device, make_trial):
    check(make_trial(seed), device)


@pytest.mark.parametrize("seed", range(60))
def test_random_blocked_kernel(seed, make_trial):
    trial = make_trial(seed, campaign.generate_blocked)
    for device in "cpu:avx512", "cpu:avx2":
        trial.check(device, is_guarded=True)


@pytest.mark.parametrize("seed", range(16))
def test_random_packed_kernel(seed, make_trial):
    trial = make_trial(seed, campaign.generate_packed)
    for device in "cpu:avx512", "cpu:avx2":
        trial.check(device, is_guarded=True)


@pytest.mark.parametrize("seed", range(12))
def test_random_decoding_kernel(seed, make_trial):
    trial = make_trial(seed, campaign.generate_decoding)
    for device in "cpu:avx512", "cpu:avx2":
        trial.check(device, is_guarded=True)


@pytest.mark.parametrize("seed", [1, 2, 3, 8, 9, 11])
def test_random_tensor_core_kernel(seed, make_trial):
    trial = make_trial(seed, campaign.generate_tensor_cores)
    for device in "emu:sm_90", "emu:sm_100", "emu:sm_120":
        trial.check(device, is_guarded=True)


@pytest.mark.parametrize("device", ["emu:sm_100", "emu:sm_120"])
@pytest.mark.parametrize("seed", range(0, 80, 4))
def test_random_kernel_on_blackwell(seed, device, make_trial):
    check(make_trial(seed), device)


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 6, 7, 8])
def test_random_clustered_kernel(seed, make_trial):
    trial = make_trial(seed, campaign.generate_clustered)
    for device in "emu:sm_90", "emu:sm_100":
        check(trial, device)


def test_random_kernel_whose_sums_cannot_fit_the_registers(tmp_path):
    source = campaign.generate_clustered(Choices(random.Random(5)))
    options = {"num_warps": 8, "disabled_optimisations": ["pipeline"], "num_ctas": 2}
    (tmp_path / "kernel.py").write_text(f"{source}\nOPTIONS = {options}\n")
    trial = Trial(tmp_path / "kernel.py")
    trial.check("emu:sm_90")
    check(trial, "emu:sm_100")
    with pytest.raises(harness.AssemblerRemarkError, match="insufficient register"):
        check(trial, "emu:sm_90")


@pytest.mark.parametrize("path", FINDINGS, ids=lambda path: path.stem)
def test_kernel_that_once_failed(path, device):
    check(Trial(path), device)


@pytest.mark.parametrize("path", FINDINGS, ids=lambda path: path.stem)
def test_kernel_that_once_failed_on_blackwell(path):
    check(Trial(path), "emu:sm_100")


def test_error_bounds_are_tight_enough_to_mean_something(make_trial):
    trials = [trial for trial in map(make_trial, range(150)) if "# inexact" in trial.source]
    outputs = [output for trial in trials for output in trial.expect("emu:sm_80").values()]
    tight = [bound.max() < 0.05 * abs(values).max() for _, values, bound in outputs]
    assert len(trials) > 20
    assert sum(tight) > 0.9 * len(tight)


PLANTED = """
import ridge, ridge.language as tl
from arrays import FAR_SIZE
ARRAYS = {{"out": ("float32", 64, 0), "x_positive": ("float32", 4096, 0)}}
ARRAYS["x_far"] = "int8", FAR_SIZE, 0
ARGUMENTS, OPTIONS, IS_MODELLED = [(2**30,)], {{}}, True

@ridge.jit
def kernel(out, x_positive, x_far, n, ON_GPU: tl.constexpr):
    i, far = tl.arange(0, 64), x_far + 2**36
    x = tl.load(x_positive + i[:, None] * 64 + i[None, :])
    tl.store(out + i, {1} if ON_GPU else {0})
"""


@pytest.mark.parametrize(
    "right, wrong",
    [
        ("tl.sum(x, 0)", "tl.sum(x.to(tl.float16).to(tl.float32), 0)"),
        ("tl.max(tl.exp(x), 0)", "tl.max(tl.exp(x), 0) * 1.00001"),
        ("tl.max(tl.dot(x, x), 0)", "tl.max(tl.dot(x, x).to(tl.bfloat16), 0)"),
        ("tl.load(far + i * n)", "tl.load(far + i.to(tl.int64) * n)"),
        ("tl.load(far + i, mask=i * n > 0)", "tl.load(far + i, mask=i > 0)"),
    ],
)
def test_the_model_tells_a_near_miss(tmp_path, right, wrong):
    (tmp_path / "kernel.py").write_text(PLANTED.format(right, wrong))
    trial = Trial(tmp_path / "kernel.py")
    trial.check("cpu")
    with pytest.raises(AssertionError, match="wrong values"):
        trial.check("emu:sm_80")


def test_shrinking_keeps_the_fault_and_little_else():
    def has_fault(source):
        return "tl.cumsum" in source

    for seed in range(1000):
        choices = Choices(random.Random(seed))
        source = campaign.generate(choices)
        if has_fault(source) and source.count("\n") > 50:
            break
    assert campaign.generate(Choices(tree=choices.tree)) == source
    smallest = shrink(campaign.generate, choices.tree, has_fault)
    assert has_fault(smallest)
    assert smallest.count("\n") < source.count("\n") / 2


KERNEL = """
import os, ridge, ridge.language as tl
ARRAYS, ARGUMENTS, OPTIONS = {"out": ("int32", 1, 0)}, [()], {}

@ridge.jit
def kernel(out, ON_GPU: tl.constexpr):
    tl.store(out, 8 if ON_GPU else 9)
"""


def test_a_campaign_outlives_a_crash_and_names_the_device_that_differs():
    sandbox = campaign.Sandbox()
    assert sandbox.run(KERNEL + "os._exit(1)", ["cpu"], False) == ("cpu", "crash or hang")
    device, message = sandbox.run(KERNEL, ["cpu", "emu:sm_80"], False)
    sandbox.close()
    assert device == "emu:sm_80"
    assert message.endswith("[0] is 8, not 9")
