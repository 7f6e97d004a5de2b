"""The rules of the driver API and of cuBLASLt. Only the comparison with their headers needs the toolkit."""

import re
import struct
from concurrent.futures import ThreadPoolExecutor
from ctypes import (
    addressof,
    byref,
    c_char_p,
    c_double,
    c_float,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    sizeof,
)

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.cuda.checks.gpu import CudaError, host

INCREMENT = """.version 7.8
.target sm_80
.address_size 64
.visible .entry increment(.param .u64 counter) .maxntid 128, 1, 1
{
  .reg .b64 %address;
  ld.param.u64 %address, [counter];
  red.global.add.u32 [%address], 1;
}
"""
THREAD_LOCAL, RELAXED = 1, 2
LEGACY_STREAM = c_uint64(1)


@pytest.fixture
def increment(gpu):
    return gpu.kernel(INCREMENT, "increment")


@pytest.fixture
def counter(gpu):
    return gpu.upload(np.zeros(1, np.int32))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "red.global.add",
            "frob.global.add",
            'kernel increment, line 8: unknown instruction "frob.global.add.u32"',
        ),
        ("add.u32", "add.odd.u32", 'line 8: unknown instruction "red.global.add.odd.u32"'),
        (", 1;", ", 1, 2;", "line 8: unknown instruction .* with 3 operands"),
        ("[%address]", "[%other]", 'line 8: unknown name "%other"'),
        ("[counter];", "[counter]", "line 8: expected ,"),
        ("\n}", "", "line 9: expected a name"),
        ("sm_80", "sm_100", "the PTX is for sm_100, but the device is sm_90"),
        ("7.8", "9.9", "UNSUPPORTED_PTX_VERSION"),
        (".version", "\x7fELF", "NO_BINARY_FOR_GPU"),
    ],
)
def test_bad_code_does_not_load(gpu, old, new, message):
    with pytest.raises(CudaError, match=message):
        gpu.kernel(INCREMENT.replace(old, new), "increment")


@pytest.mark.parametrize(
    "extents", [{"grid": 0}, {"grid": (1, 65536)}, {"block": 129}, {"block": (1, 1, 65)}, {"shared": 49153}]
)
def test_launch_limits(gpu, increment, counter, extents):
    with pytest.raises(CudaError, match="INVALID_VALUE: kernel increment"):
        gpu.launch(increment, counter, **extents)


def test_more_shared_memory_must_be_asked_for_and_depends_on_the_device(gpu, increment, counter, monkeypatch):
    gpu.call("cuFuncSetAttribute", increment, 8, 100 << 10)
    gpu.launch(increment, counter, shared=100 << 10)
    assert gpu.download(counter, 1, np.int32) == 32
    monkeypatch.setenv("INGOT_STAND_IN_CAPABILITY", "86")
    with pytest.raises(CudaError, match="no room"):
        gpu.call("cuFuncSetAttribute", increment, 8, 100 << 10)


def test_work_is_done_only_when_it_is_waited_for(gpu, increment, counter):
    start, end = gpu.create("cuEventCreate", 0), gpu.create("cuEventCreate", 0)
    result, milliseconds = np.full(1, -1, np.int32), c_float()
    gpu.call("cuEventRecord", start, gpu.stream)
    gpu.launch(increment, counter, grid=3)
    gpu.call("cuMemcpyDtoHAsync_v2", host(result), counter, c_size_t(4), gpu.stream)
    gpu.call("cuEventRecord", end, gpu.stream)
    assert result == -1
    with pytest.raises(CudaError, match="NOT_READY"):
        gpu.call("cuEventElapsedTime", byref(milliseconds), start, end)
    gpu.call("cuEventSynchronize", end)
    gpu.call("cuEventElapsedTime", byref(milliseconds), start, end)
    assert result == 96
    assert milliseconds.value > 0


def test_a_graph_runs_when_it_is_launched_and_not_when_it_is_captured(gpu, increment, counter):
    gpu.call("cuStreamBeginCapture_v2", gpu.stream, THREAD_LOCAL)
    gpu.launch(increment, counter)
    gpu.call("cuStreamEndCapture", gpu.stream, byref(graph := c_uint64()))
    instance = gpu.create("cuGraphInstantiateWithFlags", graph, c_uint64(0))
    gpu.call("cuGraphDestroy", graph)
    for launches in range(3):
        assert gpu.download(counter, 1, np.int32) == 32 * launches
        gpu.call("cuGraphLaunch", instance, gpu.stream)
    gpu.call("cuMemFree_v2", counter)
    gpu.call("cuGraphLaunch", instance, gpu.stream)
    with pytest.raises(CudaError, match="memory that was freed"):
        gpu.wait()
    with pytest.raises(CudaError, match="memory that was freed"):  # A fault is the end of the context.
        gpu.allocate(4)


@pytest.mark.parametrize("action", [lambda gpu: gpu.wait(), lambda gpu: gpu.allocate(4)])
def test_waiting_or_allocating_spoils_a_capture(gpu, action):
    gpu.call("cuStreamBeginCapture_v2", gpu.stream, THREAD_LOCAL)
    with pytest.raises(CudaError, match="CAPTURE_UNSUPPORTED"):
        action(gpu)
    with pytest.raises(CudaError, match="CAPTURE_INVALIDATED"):
        gpu.call("cuStreamEndCapture", gpu.stream, byref(c_uint64()))


@pytest.mark.parametrize("mode", [THREAD_LOCAL, RELAXED])
def test_waiting_for_the_device_in_another_thread_fails_and_spoils_a_capture(gpu, mode):
    def wait_for_device():
        gpu.call("cuCtxPushCurrent_v2", context)
        gpu.call("cuCtxSynchronize")

    gpu.call("cuCtxPushCurrent_v2", context := gpu.create("cuCtxPopCurrent_v2"))
    gpu.call("cuStreamBeginCapture_v2", gpu.stream, mode)
    with ThreadPoolExecutor() as pool, pytest.raises(CudaError, match="CAPTURE_UNSUPPORTED"):
        pool.submit(wait_for_device).result()
    with pytest.raises(CudaError, match="CAPTURE_INVALIDATED"):
        gpu.call("cuStreamEndCapture", gpu.stream, byref(c_uint64()))


@pytest.mark.parametrize(("dependencies", "copied"), [(1, 32), (0, 0)])
def test_only_dependencies_order_the_nodes_of_a_graph(gpu, increment, counter, dependencies, copied):
    gpu.call("cuCtxPushCurrent_v2", context := gpu.create("cuCtxPopCurrent_v2"))
    graph, result = gpu.create("cuGraphCreate", 0), gpu.allocate(4)
    arguments = np.uint64([addressof(counter)])
    call = struct.pack("Q7I2Q", increment.value, 1, 1, 1, 32, 1, 1, 0, arguments.ctypes.data, 0)
    first = gpu.create("cuGraphAddKernelNode", graph, None, c_size_t(0), call)
    sides = [struct.pack("32xi12xQ32x", 2, address.value) for address in (counter, result)]
    copy = b"".join(sides) + struct.pack("3Q", 4, 1, 1)
    gpu.create("cuGraphAddMemcpyNode", graph, byref(first), c_size_t(dependencies), copy, context)
    gpu.call("cuGraphLaunch", gpu.create("cuGraphInstantiateWithFlags", graph, c_uint64(0)), gpu.stream)
    assert gpu.download(result, 1, np.int32) == copied


def test_the_legacy_stream_waits_for_one_that_does_not_block_only_when_told_to(gpu, counter):
    result, event = np.full(1, -1, np.int32), gpu.create("cuEventCreate", 0)
    gpu.call("cuMemcpyDtoHAsync_v2", host(result), counter, c_size_t(4), gpu.stream)
    gpu.call("cuEventRecord", event, gpu.stream)
    gpu.call("cuStreamSynchronize", LEGACY_STREAM)
    gpu.call("cuStreamWaitEvent", LEGACY_STREAM, event, 0)
    assert result == -1
    gpu.call("cuStreamSynchronize", None)
    assert result == 0


def test_cublas_does_not_start_under_an_earlier_driver(gpu, monkeypatch):
    monkeypatch.setenv("INGOT_STAND_IN_DRIVER", "12080")
    with pytest.raises(CudaError, match="status 1: the driver is too old for cuBLAS 13"):
        gpu.create("cublasLtCreate")


def test_memory_runs_out_and_comes_back(gpu, monkeypatch):
    monkeypatch.setenv("INGOT_STAND_IN_MEMORY", "1000")
    first = gpu.allocate(600)
    with pytest.raises(CudaError, match="OUT_OF_MEMORY"):
        gpu.allocate(600)
    gpu.call("cuMemFree_v2", first)
    gpu.allocate(600)
    with pytest.raises(CudaError, match="not the start of a live allocation"):
        gpu.call("cuMemFree_v2", first)


def test_a_copy_keeps_unwritten_bytes_unwritten(gpu):
    source, destination = gpu.allocate(100), gpu.upload(np.zeros(100, np.int8))
    gpu.call("cuMemsetD8Async", source, 7, c_size_t(70), gpu.stream)
    gpu.call("cuMemcpyDtoDAsync_v2", destination, source, c_size_t(100), gpu.stream)
    assert gpu.download(destination, 70, np.int8).tolist() == [7] * 70
    with pytest.raises(CudaError, match="unwritten memory, at offset 70"):
        gpu.download(destination, 100, np.int8)


def test_a_call_needs_a_current_context(gpu):
    context = gpu.create("cuCtxPopCurrent_v2")
    with pytest.raises(CudaError, match="INVALID_CONTEXT"):
        gpu.allocate(4)
    gpu.call("cuCtxPushCurrent_v2", context)


CONSTANTS = {
    "CUDA_R_32F": 0,
    "CUDA_R_64F": 1,
    "CUDA_R_16F": 2,
    "CUDA_R_16BF": 14,
    "CUBLAS_COMPUTE_32F": 68,
    "CUBLAS_COMPUTE_64F": 70,
    "CUBLAS_COMPUTE_32F_FAST_TF32": 77,
    "CUBLASLT_MATMUL_DESC_TRANSA": 3,
    "CUBLASLT_MATMUL_DESC_TRANSB": 4,
    "CUBLASLT_MATMUL_DESC_EPILOGUE": 7,
    "CUBLASLT_MATMUL_DESC_BIAS_POINTER": 8,
    "CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT": 5,
    "CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET": 6,
    "CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES": 5,
    "CUBLASLT_EPILOGUE_DEFAULT": 1,
    "CUBLASLT_EPILOGUE_RELU": 2,
    "CUBLASLT_EPILOGUE_BIAS": 4,
    "CUBLASLT_EPILOGUE_GELU": 32,
}
DATA_TYPES = {np.float32: "32F", np.float64: "64F", np.float16: "16F", bfloat16: "16BF"}


def test_the_numbers_are_those_of_the_headers(nvcc, gpu):
    folder = nvcc.resolve().parents[1] / "include"
    headers = [folder / name for name in ("cuda.h", "library_types.h", "cublas_api.h", "cublasLt.h")]
    if not all(header.exists() for header in headers):
        pytest.skip(f"needs the headers of CUDA and cuBLAS in {folder}")
    pairs = re.findall(
        r"^ +(CU\w+) += +(\d+)\b", "".join(header.read_text() for header in headers), re.MULTILINE
    )
    numbers = {name: int(number) for name, number in pairs}
    assert {name: numbers[name] for name in CONSTANTS} == CONSTANTS
    for status in range(1000):
        if gpu.driver.cuGetErrorName(status, byref(name := c_char_p())) == 0:
            assert numbers[name.value.decode()] == status


class Product:
    """D = alpha A B + beta C on batches of NumPy matrices, stored by columns with room after each."""

    def __init__(self, gpu, a, b, c, transposes=(False, False), compute_type=None):
        self.gpu, self.shape, self.dtype = gpu, c.shape, c.dtype.type
        scale_type = "64F" if self.dtype == np.float64 else "32F"
        self.description = gpu.create(
            "cublasLtMatmulDescCreate",
            CONSTANTS[f"CUBLAS_COMPUTE_{compute_type or scale_type}"],
            CONSTANTS[f"CUDA_R_{scale_type}"],
        )
        for name, transposed in zip(("TRANSA", "TRANSB"), transposes, strict=True):
            self.describe(name, c_int32(transposed))
        stored = [
            each.swapaxes(1, 2) if flag else each for each, flag in zip((a, b), transposes, strict=True)
        ]
        self.matrices = [self.store(each) for each in (*stored, c, np.zeros_like(c))]
        self.preference = gpu.create("cublasLtMatmulPreferenceCreate")

    def set(self, function, handle, attribute, value):
        self.gpu.call(function, handle, CONSTANTS[attribute], byref(value), c_size_t(sizeof(value)))

    def describe(self, name, value):
        self.set("cublasLtMatmulDescSetAttribute", self.description, f"CUBLASLT_MATMUL_DESC_{name}", value)

    def layout(self, dtype, count, rows, columns, leading):
        data_type = CONSTANTS[f"CUDA_R_{DATA_TYPES[dtype]}"]
        layout = self.gpu.create(
            "cublasLtMatrixLayoutCreate", data_type, *map(c_int64, (rows, columns, leading))
        )
        for name, value in [
            ("BATCH_COUNT", c_int32(count)),
            ("STRIDED_BATCH_OFFSET", c_int64(leading * columns)),
        ]:
            self.set("cublasLtMatrixLayoutSetAttribute", layout, f"CUBLASLT_MATRIX_LAYOUT_{name}", value)
        return layout

    def store(self, batch):
        padded = np.pad(batch.swapaxes(1, 2), [(0, 0), (0, 0), (0, 3)], constant_values=np.nan)
        return [self.gpu.upload(padded), self.layout(batch.dtype.type, *batch.shape, batch.shape[1] + 3)]

    def run(self, alpha=1, beta=0):
        gpu, (a, b, c, d) = self.gpu, self.matrices
        common = gpu.create("cublasLtCreate"), self.description
        layouts, algorithm = [layout for _, layout in self.matrices], host(result := np.zeros(12, np.uint64))
        gpu.call(
            "cublasLtMatmulAlgoGetHeuristic",
            *common,
            *layouts,
            self.preference,
            1,
            algorithm,
            byref(c_int32()),
        )
        alpha, beta = (byref((c_double if self.dtype == np.float64 else c_float)(x)) for x in (alpha, beta))
        workspace = None, c_size_t(int(result[8]))
        gpu.call("cublasLtMatmul", *common, alpha, *a, *b, beta, *c, *d, algorithm, *workspace, gpu.stream)
        count, rows, columns = self.shape
        return gpu.download(d[0], (count, columns, rows + 3), self.dtype)[..., :rows].swapaxes(1, 2)


def operands(random, dtype=np.float32):
    return [random.integers(-4, 5, shape).astype(dtype) for shape in [(2, 5, 7), (2, 7, 3), (2, 5, 3)]]


@pytest.mark.parametrize("dtype", DATA_TYPES)
@pytest.mark.parametrize("transposes", [(False, False), (True, False), (False, True)])
def test_products(gpu, random, dtype, transposes):
    a, b, c = operands(random, dtype)
    result = Product(gpu, a, b, c, transposes).run(alpha=0.5, beta=2)
    np.testing.assert_array_equal(
        result.astype(float), 0.5 * a.astype(float) @ b.astype(float) + 2 * c.astype(float)
    )


@pytest.mark.parametrize(
    ("name", "activation"),
    [
        ("BIAS", lambda x: x),
        ("RELU", lambda x: np.maximum(x, 0)),
        ("GELU", lambda x: x / (1 + np.exp(-1.5957691216 * (x + 0.044715 * x**3)))),
    ],
)
def test_the_bias_runs_down_a_column_before_the_activation(gpu, random, name, activation):
    a, b, c = operands(random)
    bias = random.standard_normal(5).astype(np.float32)
    product = Product(gpu, a, b, c * np.nan)
    product.describe(
        "EPILOGUE", c_uint32(CONSTANTS[f"CUBLASLT_EPILOGUE_{name}"] | CONSTANTS["CUBLASLT_EPILOGUE_BIAS"])
    )
    product.describe("BIAS_POINTER", gpu.upload(bias))
    np.testing.assert_allclose(product.run(alpha=0.125), activation(a @ b / 8 + bias[:, None]), atol=1e-6)


def test_tf32_drops_the_low_bits_of_its_operands(gpu, random):
    a, b, c = operands(random)
    result = Product(gpu, a * np.float32(1 + 2**-13), b, c, compute_type="32F_FAST_TF32").run()
    np.testing.assert_array_equal(result, a @ b)


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ((np.float32, 2, 5, 7, 4), "status 7: a matrix of 5 rows cannot have the leading dimension 4"),
        ((np.float32, 2, 7, 5, 8), "status 7: 7x5 times 7x3"),
        ((np.float32, 1, 5, 7, 8), "status 7: the batch counts differ"),
        ((np.float16, 2, 5, 7, 8), "status 15: there is no product of f16 and f32"),
        ((np.float32, 2, 5, 7, 9), "cublasLtMatmul: out of bounds"),
    ],
)
def test_a_wrong_layout_is_refused(gpu, random, layout, message):
    product = Product(gpu, *operands(random))
    product.matrices[0][1] = product.layout(*layout)
    with pytest.raises(CudaError, match=message):
        product.run()
    with pytest.raises(CudaError):  # So a caller that gets round a refusal cannot hide its own mistake.
        gpu.allocate(4)


def test_an_algorithm_holds_the_caller_to_the_alignment_that_it_promised(gpu, random, monkeypatch):
    monkeypatch.setenv("INGOT_STAND_IN_RECOVER", "1")
    a, b, c = operands(random)
    product = Product(gpu, a, b, c)
    product.matrices[0][0].value += 4
    with pytest.raises(CudaError, match="A is not aligned to the 256 bytes"):
        product.run()
    attribute = "CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES"
    product.set("cublasLtMatmulPreferenceSetAttribute", product.preference, attribute, c_uint32(4))
    np.testing.assert_array_equal(product.run()[:, :-1], (a @ b)[:, 1:])
