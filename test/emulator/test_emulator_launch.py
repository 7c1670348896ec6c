"""`ridge.emulator.launch`: its arguments, its errors and its counters."""

import signal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ridge
import ridge.language as tl
from ridge import emulator

HEADER = ".version 8.5\n.target sm_90a\n.address_size 64\n"

SCALE = f"""{HEADER}
.entry scale(.param .u64 source, .param .u64 target, .param .f32 factor) {{
  .reg .b32 %r<3>; .reg .b64 %rd<2>;
  ld.param.u64 %rd0, [source]; ld.param.u64 %rd1, [target]; ld.param.f32 %r0, [factor];
  mov.u32 %r1, %tid.x; mad.wide.u32 %rd0, %r1, 4, %rd0; mad.wide.u32 %rd1, %r1, 4, %rd1;
  ld.global.f32 %r2, [%rd0]; mul.f32 %r2, %r2, %r0; st.global.f32 [%rd1], %r2;
}}"""


def scale(source, target, factor=None, block=32, **options):
    arguments = [source, target, np.float32(2) if factor is None else factor]
    return emulator.launch(SCALE, "scale", block=block, args=arguments, **options)


def test_updates_arrays_in_place_and_counts():
    x, y = np.arange(32, dtype="f"), np.zeros(32, "f")
    counters = scale(x, y, grid=(2, 3))
    assert_array_equal(y, 2 * x)
    assert counters.global_bytes_loaded == counters["global_bytes_stored"] == 6 * x.nbytes
    assert counters.flops == 6 * 32
    assert counters.instructions_by_pipe["float"] == 6
    assert sum(line.instructions for line in counters.lines) == counters.instructions == 6 * 10


def test_a_view_reaches_only_its_own_span():
    whole = np.zeros(64, "f")
    with pytest.raises(ridge.KernelFault, match="load of 4 bytes at offset 124 of argument 0"):
        scale(whole[:31], whole[31:])


def test_null_and_read_only_arrays_are_protected():
    x = np.zeros(32, "f")
    with pytest.raises(ridge.KernelFault, match="address 0x0"):
        scale(None, x)
    x.flags.writeable = False
    with pytest.raises(ridge.KernelFault, match="argument 1, which is read-only"):
        scale(x, x)


def test_an_address_passed_as_a_number_needs_its_array_listed():
    x, y = np.ones(32, "f"), np.zeros(32, "f")
    address = np.uint64(x.ctypes.data)
    with pytest.raises(ridge.KernelFault, match="out-of-bounds"):
        scale(address, y)
    scale(address, y, reachable=[x])
    assert_array_equal(y, 2)


@pytest.mark.parametrize(
    "options, error, message",
    [
        ({"factor": 2.0}, TypeError, "argument 2 is a Python number"),
        ({"factor": "2"}, TypeError, "argument 2: expected an array"),
        ({"factor": np.float64(2)}, ridge.Error, "8 bytes, but the parameter 'factor' takes 4"),
        ({"grid": (1, -1)}, ValueError, "grid is"),
        ({"grid": (1, 65536)}, ridge.OutOfResources, "axis 1"),
        ({"block": (32, 33)}, ridge.OutOfResources, "threads"),
        ({"block": 0}, ridge.Error, "no threads"),
        ({"shared_bytes": 228 * 1024}, ridge.OutOfResources, "shared memory"),
    ],
)
def test_refuses_a_launch_that_does_not_fit(options, error, message):
    with pytest.raises(error, match=message):
        scale(None, None, **options)


def test_refuses_a_wrong_entry_or_number_of_arguments():
    with pytest.raises(ridge.Error, match="did you mean 'scale'"):
        emulator.launch(SCALE, "scal")
    with pytest.raises(ridge.Error, match="takes 3 arguments, but 0 were given"):
        emulator.launch(SCALE, "scale")


def test_an_endless_loop_can_be_interrupted():
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            emulator.launch(HEADER + ".entry spin() { L: bra L; }", "spin", grid=8, block=64)
    finally:
        signal.signal(signal.SIGALRM, before)


# Loads the box at (x, y) = (-4, 6) and writes shared memory out as it lies.
LOAD_BOX = f"""{HEADER}
.extern .shared .align 1024 .b8 tile[];
.entry load_box(.param .align 64 .b8 map[128], .param .u64 out, .param .u32 bytes) {{
  .reg .pred %p; .reg .b32 %r; .reg .b64 %rd<2>;
  .shared .b64 arrived;
  cvta.param.u64 %rd0, map; ld.param.u64 %rd1, [out]; ld.param.u32 %r, [bytes];
  mbarrier.init.shared.b64 [arrived], 1;
  mbarrier.arrive.expect_tx.shared.b64 _, [arrived], %r;
  cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
      [tile], [%rd0, {{-4, 6}}], [arrived];
  WAIT: mbarrier.try_wait.parity.shared.b64 %p, [arrived], 0; @!%p bra WAIT;
  cp.async.bulk.global.shared::cta.bulk_group [%rd1], [tile], %r;
}}"""


@pytest.mark.parametrize("swizzle", [0, 32, 64, 128])
def test_a_tensor_map_from_the_host_fills_and_swizzles(swizzle):
    x, width = np.arange(1, 241, dtype="i").reshape(20, 12), swizzle // 4 or 12
    out = np.zeros((16, width), "i")
    arguments = [emulator.TensorMap(x, out.shape, swizzle), out, np.int32(out.nbytes)]
    emulator.launch(LOAD_BOX, "load_box", shared_bytes=out.nbytes, args=arguments)

    chunks = np.pad(x, ((0, 2), (4, 32)))[6:, :width].reshape(-1, 4)
    index = np.arange(len(chunks))
    assert_array_equal(out.reshape(-1, 4), chunks[index ^ index // 8 % (swizzle // 16 or 1)])


def test_a_tensor_map_follows_the_drivers_rules():
    with pytest.raises(ValueError, match="stride along axis 1 must be a multiple of 16"):
        emulator.TensorMap(np.zeros((8, 6), "f"), (8, 4))
    with pytest.raises(ValueError, match="longer than its swizzle"):
        emulator.TensorMap(np.zeros((8, 64), "f"), (8, 64), swizzle=128)


def test_runs_the_arithmetic_of_sm_100():
    ptx = """.version 8.7 .target sm_100 .address_size 64
    .entry newer(.param .u64 out) {
      .reg .b32 %r<4>; .reg .b64 %rd<2>;
      fma.rn.f32.f16 %r0, 0x4000, 0xC200, 0.25;
      max.f32 %r1, 1.0, %r0, 7.0;
      mov.b64 %rd0, {%r0, %r1}; mul.f32x2 %rd0, %rd0, %rd0; mov.b64 {%r2, %r3}, %rd0;
      ld.param.u64 %rd1, [out]; st.global.v4.f32 [%rd1], {%r0, %r1, %r2, %r3};
    }"""
    out = np.zeros(4, "f")
    emulator.launch(ptx, "newer", args=[out])
    assert_array_equal(out, [-5.75, 7, 5.75**2, 49])


@ridge.jit
def gather_rows(table, out, N: tl.constexpr):
    row = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(out + tl.program_id(0) * N + tl.arange(0, N), tl.load(row + tl.arange(0, N)))


@pytest.mark.parametrize("device", ["emu:sm_80"], indirect=True)
def test_a_table_of_addresses_reaches_other_arrays_on_a_device(device):
    rows, out = [np.full(64, value, "f") for value in (3, 5)], np.zeros((2, 64), "f")
    table = np.array([row.ctypes.data for row in rows])
    gather_rows[(2,)](table, out, 64)
    assert_array_equal(out, rows)
    with pytest.raises(ridge.KernelFault, match="of argument 'out'"):
        gather_rows[(2,)](table, out[:1], 64)
    with pytest.raises(ridge.KernelFault, match="out-of-bounds global load"):
        gather_rows[(2,)](np.zeros_like(table), out, 64)
