"""`ridge.roofline`. The chart itself is tested through the command line."""

import html
from xml.etree import ElementTree

import numpy as np
import pytest
from pytest import approx

import ridge
import ridge.language as tl

N = 1 << 20


@ridge.jit
def axpy(y, x, alpha, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < n
    tl.store(y + i, alpha * tl.load(x + i, inside) + tl.load(y + i, inside), inside)


def cover(meta):
    return (ridge.cdiv(meta["n"], meta["BLOCK"]),)


def test_a_call_is_placed_on_a_card_that_is_not_there():
    x, y = np.ones((2, N), np.float32)
    chart = ridge.roofline(axpy, cover, device="h100-sxm")(y, x, 2.0, N - 5, BLOCK=1024)
    (point,) = chart["points"]
    assert (point["flops"], point["bytes"]["dram"]) == (2 * (N - 5), 12 * (N - 5))
    assert point["attainable_flops"] == approx(3.35e12 / 6)
    assert (chart["ceilings"], point["time_s"]) == ("nominal", None)

    assert "558 GFLOP/s" in str(chart)
    assert "axpy" in [node.text for node in ElementTree.fromstring(chart.to_svg()).iter()]
    assert chart.to_html() in html.unescape(chart._repr_html_())


def test_measuring_a_call_leaves_its_arrays_as_they_were():
    x, y = np.ones((2, N), np.float32)
    chart = ridge.roofline(axpy, cover, measure=True)(y, x, 2.0, N, BLOCK=1024)
    assert (chart["ceilings"], chart["points"][0]["time_source"]) == ("measured", "measured")
    assert (y == 1).all()


def test_an_autotuned_kernel_is_placed_in_its_best_configuration():
    x, y = np.ones((2, N), np.float32)
    tuned = ridge.autotune([ridge.Config({"BLOCK": n}) for n in (1, 1024)], key=["n"])(axpy)
    kernel = ridge.heuristics({"alpha": lambda named: 2.0})(tuned)
    for options in {"device": "l4"}, {}, {"measure": True}:
        (point,) = ridge.roofline(kernel, cover, **options)(y, x, n=N)["points"]
        assert (point["name"], point["flops"]) == ("axpy", 2 * N)
        assert "BLOCK=1024" in point["notes"][0]
    assert (y == 1).all() and not tuned.cache


def test_mistakes_are_named():
    x = np.ones(8, np.float32)
    with pytest.raises(TypeError, match="takes a @jit function"):
        ridge.roofline(print, cover)
    with pytest.raises(ValueError, match="either 'measure' or 'device'"):
        ridge.roofline(axpy, cover, device="l4", measure=True)
    with pytest.raises(ridge.Error, match="unknown device 'h100'"):
        ridge.roofline(axpy, cover, device="h100")(x, x, 2.0, 8, BLOCK=8)
