"""Triton's PTX is right on GPUs, so the emulator must get right answers from it, with no report."""

import pytest
from programs import PROGRAMS
from triton_ptx import TARGETS, TritonLaunch, triton_runs


@pytest.mark.parametrize("name, target", triton_runs())
def test_gives_the_right_answer(name, target):
    PROGRAMS[name](TritonLaunch(target))


@pytest.mark.parametrize("target", TARGETS)
def test_reproduces_a_miscompilation(target):
    with pytest.raises(AssertionError, match="Arrays are not equal"):
        PROGRAMS["index_negative_div"](TritonLaunch(target))
