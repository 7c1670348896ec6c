"""Random kernels give the reference interpreter's result on every device."""

import functools
import random
from pathlib import Path

import campaign
import pytest
from choices import Choices, shrink
from trial import Trial

FINDINGS = sorted(Path(__file__).parent.glob("findings/*.py"))


@pytest.fixture(scope="module")
def make_trial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("random")

    @functools.cache
    def make(seed):
        path = folder / f"seed_{seed}.py"
        path.write_text(campaign.generate(Choices(random.Random(seed))))
        return Trial(path)

    return make


@pytest.fixture
def compiled_device(device):
    if device == "reference":
        pytest.skip("it is what the others are compared with")
    return device


@pytest.mark.parametrize("seed", range(60))
def test_random_kernel(seed, compiled_device, make_trial):
    make_trial(seed).check(compiled_device, is_guarded=True)


@pytest.mark.parametrize("path", FINDINGS, ids=lambda path: path.stem)
def test_kernel_that_once_failed(path, compiled_device):
    Trial(path).check(compiled_device, is_guarded=True)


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
