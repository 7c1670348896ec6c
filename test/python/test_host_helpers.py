"""The parts of the package that run no kernel."""

import time
import types

import pytest

import ridge
import ridge.language as tl


def test_integer_helpers():
    assert [ridge.cdiv(n, 4) for n in (0, 1, 4, 5)] == [0, 1, 1, 2]
    sizes = (0, 1, 3, 4, tl.constexpr(5), 2**40 + 1)
    assert [ridge.next_power_of_2(n) for n in sizes] == [0, 1, 4, 4, 8, 2**41]


def test_constexprs_act_as_their_values():
    four = tl.constexpr(4)
    assert [(four + 1).value, (10 - four).value, (four // four).value] == [5, 6, 1]
    assert four == 4 and four < 5 and not four > 5 and len(range(four)) == 4
    assert {4: "found"}[four] == "found"


def test_types():
    assert tl.dtype("bf16") == tl.bfloat16 != tl.float16
    assert tl.uint8.is_int_unsigned() and tl.float8e5.is_floating() and tl.float32.is_fp32()
    assert (tl.float64.primitive_bitwidth, str(tl.float64)) == (64, "fp64")


def test_do_bench_spends_its_budgets_in_milliseconds(monkeypatch):
    clock = types.SimpleNamespace(now=0.0, calls=0)
    monkeypatch.setattr(time, "perf_counter", lambda: clock.now)
    tensor = types.SimpleNamespace(grad=None)

    def work():
        assert clock.calls == 0 or tensor.grad is None
        tensor.grad = 1
        clock.calls += 1
        clock.now += 1 / 512

    times = ridge.testing.do_bench(
        work, warmup=10, rep=40, grad_to_none=[tensor], return_mode="all"
    )
    assert times == [1000 / 512] * 20
    assert clock.calls == 1 + 5 + 5 + 20


def test_do_bench_summaries(monkeypatch):
    monkeypatch.setattr(ridge.testing, "_time_on_host", lambda *_: [4.0, 1.0, 9.0, 2.0])
    assert ridge.testing.do_bench(int) == 4
    assert ridge.testing.do_bench(int, return_mode="median") == 3
    assert ridge.testing.do_bench(int, quantiles=[0.5, 0, 1]) == [3, 1, 9]
    with pytest.raises(ValueError, match="return_mode is 'best'"):
        ridge.testing.do_bench(int, return_mode="best")


def test_perf_report(tmp_path, capsys):
    table = ridge.testing.Benchmark(
        ["n"], [2, 3], "power", [2, 3], ["sq", "cube"], "powers", {"c": 1}
    )
    report = ridge.testing.perf_report(table)(lambda n, power, c: (n**power + c, 0, 99))
    report.run(print_data=True, save_path=str(tmp_path))
    assert capsys.readouterr().out.split() == "powers: n sq cube 2 5 9 3 10 28".split()
    assert (tmp_path / "powers.csv").read_text().split() == ["n,sq,cube", "2,5,9", "3,10,28"]
