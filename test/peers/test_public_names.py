"""The real Triton's public names exist under the alias, apart from Gluon and the profiler."""

import importlib
import inspect
import pkgutil

import pytest
import torch
import triton
from harness import triton_aliased

import ridge

# The sanitizer needs a GPU to be imported.
LEFT_OUT = "gluon", "profiler", "gsan"


def list_modules(package):
    yield package
    for found in pkgutil.iter_modules(getattr(package, "__path__", ()), f"{package.__name__}."):
        if "._" not in found.name and not any(part in found.name for part in LEFT_OUT):
            yield from list_modules(importlib.import_module(found.name))


def list_names(module):
    """What it exports, and the functions and classes that it defines."""
    defined = (
        name
        for name, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", None) == module.__name__
    )
    names = {*getattr(module, "__all__", ()), *defined}
    return {name for name in names if name.isidentifier() and not name.startswith("_")}


def test_the_modules_have_the_same_names():
    expected = {module.__name__: list_names(module) for module in list_modules(triton)}
    assert sum(map(len, expected.values())) > 700
    with triton_aliased():
        ours = {name: importlib.import_module(name) for name in expected}
        missing = [
            f"{m}.{n}" for m, names in expected.items() for n in names if not hasattr(ours[m], n)
        ]
        assert ours["triton"].__version__ == triton.__version__
    assert not missing, " ".join(sorted(missing))


@pytest.mark.parametrize(
    "group", "amd autotuning build cache compilation language nvidia redis runtime".split()
)
def test_knobs_follow_the_same_variables(group):
    theirs, ours = getattr(triton.knobs, group), getattr(ridge.knobs, group)
    assert {name for name in dir(type(theirs)) if not name.startswith("_")} <= set(dir(ours))
    for name, knob in theirs.knob_descriptors.items():
        assert ours.knob_descriptors[name].key == knob.key
        if group != "nvidia":
            assert getattr(ours, name) == getattr(theirs, name)


@pytest.mark.parametrize(
    "name",
    """jit autotune heuristics Config compile testing.do_bench testing.do_bench_cudagraph
    testing.assert_close testing.Benchmark""".split(),
)
def test_functions_take_the_same_keywords(name):
    def list_parameters(package):
        for part in name.split("."):
            package = getattr(package, part)
        return set(inspect.signature(package).parameters)

    ours = list_parameters(ridge)
    if name == "jit":
        ours |= set(inspect.signature(ridge.JITFunction).parameters)
    assert {each for each in list_parameters(triton) if not each.startswith("_")} <= ours


def test_microscaling_formats_agree():
    from triton.tools import mxfp

    values = torch.cat(
        [torch.arange(-28, 29) / 4, torch.randn(199) * 3, torch.tensor([torch.inf, 1e-40, 3e38])]
    )
    values = values.view(7, 37)
    for kind in "MXScaleTensor", "MXFP4Tensor":
        theirs, ours = (getattr(each, kind)(values.clone()) for each in (mxfp, ridge.tools.mxfp))
        # Triton's search for the nearest code loses its way among the largest numbers.
        same = values.abs() < 1e9
        assert torch.equal(ours.data[same], theirs.data[same])
        theirs.data = ours.data
        torch.testing.assert_close(
            ours.to(torch.float32), theirs.to(torch.float32), atol=0, rtol=0, equal_nan=True
        )
    assert ours.to(torch.float32)[~same].tolist() == [6, 6]
    for axis in 0, 1:
        packed = ours.to_packed_tensor(axis)
        assert torch.equal(packed, theirs.to_packed_tensor(axis))
        assert torch.equal(ours.unpack_packed_tensor(packed, axis, values.shape), ours.data)


def test_a_report_draws_its_plots(tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    table = ridge.testing.Benchmark(["n"], [2, 3], "k", [1, 2], ["a", "b"], "<a> b", {}, x_log=True)
    ridge.testing.perf_report(table)(lambda n, k: (n * k, 0, 9)).run(save_path=tmp_path)
    assert (tmp_path / "<a> b.png").read_bytes().startswith(b"\x89PNG")
    assert 'src="%3Ca%3E%20b.png" alt="&lt;a&gt; b"' in (tmp_path / "results.html").read_text()
