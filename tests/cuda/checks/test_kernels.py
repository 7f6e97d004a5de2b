"""The kernels of kernels.cu: the right ones against NumPy, and the wrong ones against the checks."""

import re
from ctypes import c_int64, c_uint64
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.cuda.checks.gpu import CudaError

LANES = np.arange(32)


@pytest.fixture(scope="module")
def ptx(compile_cuda):
    return compile_cuda(Path(__file__).with_name("kernels.cu").read_text())


@pytest.fixture
def run(gpu, ptx):
    return lambda name, *arguments, **extents: gpu.compute(gpu.kernel(ptx, name), *arguments, **extents)


def integers(random, *shape):
    return random.integers(-100, 100, shape, np.int32)


def test_threads_are_numbered_along_x_first_and_cut_into_warps(run):
    index = np.arange(24 * 105)
    result = run("coordinates", index.size, np.int32, grid=(2, 3, 4), block=(7, 5, 3))
    np.testing.assert_array_equal(result, index + 1000000 * (index % 105 // 32 * 32))


def test_lanes_diverge_and_meet_again(run):
    def steps(term):
        return 0 if term == 1 else 1 + steps(3 * term + 1 if term % 2 else term // 2)

    assert run("collatz", 96, np.int32, block=96).tolist() == [steps((i ^ 1) + 1) for i in range(96)]


@pytest.mark.parametrize("width", [8, 32])
def test_shuffles_and_votes(run, random, width):
    values = integers(random, 32)
    up, down, butterfly, indexed, ballot, votes = run("shuffles", (6, 32), np.int32, values, width)
    place = LANES % width
    np.testing.assert_array_equal(up, values[np.where(place >= 3, LANES - 3, LANES)])
    np.testing.assert_array_equal(down, values[np.where(place + 3 < width, LANES + 3, LANES)])
    np.testing.assert_array_equal(butterfly, values[LANES ^ 5])
    np.testing.assert_array_equal(indexed, values[LANES - place + 3 * LANES % width])
    np.testing.assert_array_equal(ballot.view(np.uint32), ((values > 0) << LANES).sum())
    np.testing.assert_array_equal(votes, np.where(LANES < 16, 1, 2))


def test_a_product_through_shared_memory(run, random):
    a, b = integers(random, 19, 21).astype(np.float32), integers(random, 21, 13).astype(np.float32)
    result = run("tiled_product", (19, 13), np.float32, a, b, 19, 13, 21, grid=(2, 3), block=(8, 8))
    np.testing.assert_array_equal(result, a @ b)


def test_every_state_space(run, random):
    values = integers(random, 32, 4)
    expected = values[31 - LANES, LANES % 4] + values[0, 1] + (LANES % 4) ** 2
    np.testing.assert_array_equal(run("spaces", 32, np.int32, values, shared=512), expected)


def test_atomics(gpu, ptx, random):
    values = np.append(integers(random, 299), np.int32(-77))
    zeros = [np.zeros(8, np.int32), np.zeros(1, np.float32), np.zeros(1, np.int32), np.zeros(1, np.uint64)]
    addresses = list(map(gpu.upload, zeros))
    gpu.launch(gpu.kernel(ptx, "atomics"), *addresses, values, grid=3, block=100)
    results = [
        gpu.download(at, like.shape, like.dtype).tolist() for at, like in zip(addresses, zeros, strict=True)
    ]
    assert results == [np.bincount(values & 7).tolist(), [values.sum()], [values.max()], [2**40]]


def test_asynchronous_copies(run, random):
    values = integers(random, 64, 4)
    expected = np.concatenate([values[:32], values[:31:-1] * [1, 1, 1, 0]])
    np.testing.assert_array_equal(run("asynchronous_copy", (64, 4), np.int32, values), expected)


def test_offsets_past_32_bits(gpu, ptx):
    memory = gpu.allocate(2**32 + 64)
    gpu.launch(gpu.kernel(ptx, "far_offset"), memory, c_int64(2**32 + 8))
    np.testing.assert_array_equal(gpu.download(c_uint64(memory.value + 2**32 + 8), 32, np.int8), LANES)


def fragments(matrix):
    """Deals a matrix to the lanes as the figures of the PTX manual show it.

    Each register takes a tile of 8 rows by 16 bytes, in reading order. The tiles go down first, then across.
    """
    words = np.ascontiguousarray(matrix).view(np.uint32)
    tiles = [
        tile.ravel()
        for strip in np.hsplit(words, words.shape[1] // 4)
        for tile in np.vsplit(strip, len(words) // 8)
    ]
    return np.stack(tiles + [np.zeros(32, np.uint32)] * (4 - len(tiles)), axis=1)


def accumulators(matrix):
    """Each lane has two neighbours of the upper half, and those 8 rows below."""
    return np.hstack([half.reshape(32, 2) for half in np.vsplit(matrix, 2)])


@pytest.mark.parametrize(
    ("name", "dtype", "depth"),
    [
        ("mma_f16_k16", np.float16, 16),
        ("mma_f16_k8", np.float16, 8),
        ("mma_bf16_k16", bfloat16, 16),
        ("mma_tf32_k8", np.float32, 8),
        ("mma_tf32_k4", np.float32, 4),
        ("mma_s8_k32", np.int8, 32),
    ],
)
def test_tensor_cores(run, random, name, dtype, depth):
    a, b, c = integers(random, 16, depth), integers(random, depth, 8), integers(random, 16, 8)
    total = np.int32 if dtype == np.int8 else np.float32
    operands = fragments(a.astype(dtype)), fragments(b.T.astype(dtype)), accumulators(c.astype(total))
    np.testing.assert_array_equal(run(name, (32, 4), total, *operands), accumulators(a @ b + c))


def test_ldmatrix_feeds_mma(run, random):
    a, b = integers(random, 16, 16), integers(random, 16, 8)
    result = run("loaded_product", (16, 8), np.float32, a.astype(np.float16), b.astype(np.float16))
    np.testing.assert_array_equal(result, a @ b)


@pytest.mark.parametrize(
    ("name", "opcode", "thread", "message"),
    [
        ("past_the_end", "ld", 63, "out of bounds: 4 bytes at offset 1024 of a global allocation of 1024"),
        ("before_the_start", "st", 0, "out of bounds: 4 bytes at offset -4"),
        ("null_pointer", "ld", 0, "0x0 is in no allocation"),
        ("misaligned_vector", "ld", 0, "misaligned access of 16 bytes"),
        ("unwritten_global", "ld", 0, "unwritten memory, at offset 0 of a global"),
        ("trapping", "trap", 40, "trapped"),
        ("past_a_shared_array", "st", 63, "in no variable of shared memory"),
        ("past_dynamic_shared_memory", "st", 50, "in no variable of shared memory"),
        ("past_a_local_array", "st", 48, "in no variable of local memory"),
        ("unwritten_local", "ld", 9, "unwritten memory, at .* of local"),
        ("unwritten_shared", "ld", 58, "unwritten memory, at .* of shared"),
        ("read_after_write", "ld", 32, "race .* thread 0 wrote it"),
        ("write_after_read", "st", 63, "race .* thread 0 read it"),
        ("write_after_write", "st", 32, "race .* thread 0 wrote it"),
        ("global_read_after_write", "ld", 32, "global-memory race .* another thread wrote it"),
        ("global_write_after_write", "st", 32, "global-memory race .* another thread wrote it"),
        ("race_within_a_warp", "ld", 0, "race .* thread 1 wrote it"),
        ("copy_not_waited_for", "ld", 0, "thread 31 has not waited for its cp.async"),
        ("divergent_barrier", "bar", "3[01]", "deadlock"),
        ("different_barriers", "bar", 32, "other warps wait at the barrier of line"),
        ("outside_the_mask", "shfl", 16, "not in its own member mask"),
    ],
)
def test_a_wrong_kernel_is_stopped(gpu, ptx, name, opcode, thread, message):
    gpu.launch(gpu.kernel(ptx, name), gpu.allocate(1024), np.zeros(256, np.int32), 1, block=64, shared=800)
    place = rf"kernel {name}, line (\d+) \(({opcode}\S*)\), block \(0, 0, 0\), thread \({thread}, 0, 0\): "
    with pytest.raises(CudaError, match=f"{place}.*{message}") as caught:
        gpu.wait()
    line, whole_opcode = re.search(place, str(caught.value)).groups()
    assert whole_opcode in ptx.splitlines()[int(line) - 1]


def test_blocks_that_write_the_same_bytes_race(gpu, ptx):
    gpu.launch(
        gpu.kernel(ptx, "block_number"), gpu.allocate(1024), np.zeros(256, np.int32), 1, grid=2, block=32
    )
    with pytest.raises(CudaError, match="another block wrote it"):
        gpu.wait()


@pytest.mark.parametrize(("stride", "conflicts"), [(1, 0), (2, 1), (3, 0), (8, 7), (32, 31)])
def test_bank_conflicts_are_counted(gpu, ptx, stride, conflicts, monkeypatch, capfd):
    monkeypatch.setenv("INGOT_STAND_IN_BANKS", "1")
    gpu.launch(gpu.kernel(ptx, "strided"), gpu.allocate(1024), np.zeros(256, np.int32), stride, block=32)
    gpu.wait()
    assert f"strided: {2 * conflicts} conflicts in 2 accesses" in capfd.readouterr().err
