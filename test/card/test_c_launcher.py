"""Ahead-of-time C on a GPU, built by the host's compiler and called through ctypes."""

import contextlib
import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from c_launcher import build_matmul

from ridge import _core

NON_BLOCKING = 1


@contextlib.contextmanager
def side_stream(gpu):
    """A stream of the GPU's primary context, which is current meanwhile."""
    driver, context, stream = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), int(gpu.partition(":")[2])) == 0
    assert driver.cuCtxPushCurrent_v2(context) == 0
    try:
        assert driver.cuStreamCreate(ctypes.byref(stream), NON_BLOCKING) == 0
        yield stream.value
    finally:
        driver.cuCtxPopCurrent_v2(ctypes.byref(context))


def check_product(matmul, gpu, stream, m, n, k, offset=0):
    a, b = (np.random.default_rng(n).integers(-2, 3, s).astype("e") for s in [(m, k), (k, n)])
    contents = bytes(offset) + a.tobytes(), b.tobytes(), bytes(2 * m * n)
    on_a, on_b, on_c = (_core.Buffer.copy_to(gpu, data) for data in contents)
    matmul.launch(stream, on_a.address + offset, on_b.address, on_c.address, m, n, k)
    c = np.frombuffer(on_c.read(), np.float16).reshape(m, n)
    np.testing.assert_array_equal(c, a.astype("f") @ b.astype("f"))


@pytest.mark.parametrize("is_native", [True, False], ids=["own target", "sm_80"])
def test_each_variant_on_a_side_stream_and_the_default_one(tmp_path, gpu, is_native):
    capability = _core.get_compute_capability(gpu)
    matmul = build_matmul(tmp_path, capability if is_native else 80)
    with side_stream(gpu) as stream:
        check_product(matmul, gpu, stream, 128, 144, 192)
        check_product(matmul, gpu, None, 130, 128, 128)
        check_product(matmul, gpu, stream, 19, 21, 23, offset=2)
        matmul.library.matmul_unload()
        check_product(matmul, gpu, stream, 128, 144, 192)


def test_clusters_of_each_size_that_divides_the_grid(tmp_path, gpu):
    matmul = build_matmul(tmp_path, _core.get_compute_capability(gpu), knobs=",num_ctas=4")
    with side_stream(gpu) as stream:
        for m in 128, 256, 384, 512, 640:
            check_product(matmul, gpu, stream, m, 64, 128)


def test_two_blocks_for_each_tall_program(tmp_path, gpu):
    knobs = ",BLOCK_M=256,num_ctas=2"
    matmul = build_matmul(tmp_path, _core.get_compute_capability(gpu), knobs=knobs)
    with side_stream(gpu) as stream:
        check_product(matmul, gpu, stream, 656, 64, 128)


def test_embedded_cubins(tmp_path, gpu, needs_real_card):
    matmul = build_matmul(tmp_path, _core.get_compute_capability(gpu), "--cubins")
    check_product(matmul, gpu, None, 128, 144, 192)


def test_a_thread_without_a_context_takes_the_first_gpu(tmp_path, gpu):
    matmul = build_matmul(tmp_path, _core.get_compute_capability("cuda:0"))
    with ThreadPoolExecutor(1) as thread:
        thread.submit(check_product, matmul, "cuda:0", None, 128, 144, 192).result()
