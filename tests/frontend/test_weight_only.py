"""Weights that stay narrow, against float64 arithmetic. ONNX Runtime confirms how the files are laid out."""

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from models.reference import relative_error

# These reach both versions of a product, a partial tile, and a second block of tiles.
ROWS = [0, 1, 3, 4, 261]


def model_of(nodes, inputs, constants):
    """`inputs` gives each one's dtype and shape. The outputs are what no node reads."""
    read = {name for node in nodes for name in node.input}
    graph = helper.make_graph(
        nodes,
        "test",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
            for name, (dtype, shape) in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(node.output[0]) for node in nodes if node.output[0] not in read],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def microsoft(operator, inputs, **attributes):
    return helper.make_node(operator, inputs, ["y"], domain="com.microsoft", **attributes)


def peer(model, **inputs):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)


def pack(codes, bits):
    """Along the last axis, the lowest bits first."""
    count = 8 // bits
    padded = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % count)])
    return sum(padded[..., i::count] << (i * bits) for i in range(count)).astype(np.uint8)


def spread(parameter, block, length, axis):
    return np.repeat(parameter.astype(np.float64), block, axis).take(range(length), axis)


def assert_stays_narrow(run, model):
    stored = sum(len(tensor.raw_data) for tensor in model.graph.initializer)
    assert run.artifact.stat().st_size < 1.5 * stored + 150_000


def check_products(run, weights, dtype=np.float32, bias=0):
    random = np.random.default_rng(1)
    for rows in ROWS:
        x = random.standard_normal((1, rows, len(weights))).astype(dtype)
        y = run(x=x)[0]
        assert (y.dtype, y.shape) == (dtype, (1, rows, weights.shape[1]))
        assert relative_error(y, x @ weights + bias) < (2e-6 if dtype == np.float32 else 1e-3)


def nbits(bits, block, depth, columns, zero_points, dtype=np.float32):
    """The model, its weights as [depth, columns], and its bias."""
    random = np.random.default_rng(0)
    blocks = -(-depth // block)
    codes = random.integers(0, 1 << bits, (columns, blocks * block))
    zeros = (
        random.integers(0, 1 << bits, (columns, blocks))
        if zero_points
        else np.full((1, blocks), 1 << bits - 1)
    )
    constants = {
        "w": pack(codes, bits).reshape(columns, blocks, -1),
        "s": random.normal(0, 0.01, (columns, blocks)).astype(dtype),
        "b": random.standard_normal(columns).astype(dtype),
    }
    if zero_points == "float":
        zeros = constants["z"] = (zeros + 0.25).astype(dtype)
    elif zero_points:
        constants["z"] = pack(zeros, bits)
    node = microsoft(
        "MatMulNBits",
        ["x", "w", "s", "z" if zero_points else "", "", "b"],
        K=depth,
        N=columns,
        bits=bits,
        block_size=block,
    )
    weights = (codes[:, :depth] - spread(zeros, block, depth, 1)) * spread(constants["s"], block, depth, 1)
    return model_of([node], {"x": (dtype, ["batch", "rows", depth])}, constants), weights.T, constants["b"]


@pytest.mark.parametrize(
    ("bits", "block", "depth", "columns", "zero_points", "dtype", "target"),
    [
        (4, 32, 160, 1001, "packed", np.float32, "native"),
        (4, 128, 203, 700, None, np.float32, "x86-64-v2"),
        (4, 16, 100, 1500, "packed", np.float16, "native"),
        (8, 64, 130, 1024, "packed", np.float32, "native"),
        (2, 32, 96, 2000, None, np.float32, "native"),
        (4, 32, 3000, 3, "packed", np.float32, "native"),
    ],
)
def test_matmul_nbits(compiled, bits, block, depth, columns, zero_points, dtype, target):
    model, weights, bias = nbits(bits, block, depth, columns, zero_points, dtype)
    run = compiled(model, "--target", target)
    check_products(run, weights, dtype, bias)
    assert_stays_narrow(run, model)
    x = np.random.default_rng(2).standard_normal((2, 1, depth)).astype(dtype)
    assert relative_error(run(x=x)[0], peer(model, x=x)[0]) < 2e-3


@pytest.mark.parametrize(("rows", "has_step"), [(1, True), (40, False)])
def test_only_the_version_that_runs_is_tuned(ingot, save, tmp_path, rows, has_step):
    model, _, _ = nbits(4, 32, 96, 100, "packed")
    options = ["--db", tmp_path / "tuning.db", "--trials", 1, "--dim", "batch=1", "--size", f"rows={rows}"]
    report = ingot("tune", save(model), *options).stdout
    assert "fail" not in report
    assert ("gemv" in report, "matmul_add" in report) == (has_step, not has_step)


@pytest.mark.parametrize("rows", [1, 7])
def test_matmul_nbits_with_fixed_rows(compiled, rows):
    model, weights, bias = nbits(4, 32, 96, 100, "packed")
    x = np.random.default_rng(1).standard_normal((1, rows, 96), np.float32)
    (y,) = compiled(model, "--dim", "batch=1", "--dim", f"rows={rows}")(x=x)
    assert relative_error(y, x @ weights + bias) < 2e-6


def test_matmul_nbits_with_float_zero_points(compiled):
    model, weights, bias = nbits(4, 32, 70, 130, "float")
    check_products(compiled(model), weights, bias=bias)


def test_matmul_nbits_with_groups_in_any_order(compiled):
    random = np.random.default_rng(0)
    codes, groups = random.integers(0, 16, (150, 64)), random.integers(0, 2, 64, np.int32)
    scales = random.standard_normal((150, 2), np.float32)
    node = microsoft("MatMulNBits", ["x", "w", "s", "", "g"], K=64, N=150, block_size=32)
    constants = {"w": pack(codes, 4).reshape(150, 2, 16), "s": scales, "g": groups}
    model = model_of([node], {"x": (np.float32, [1, "rows", 64])}, constants)
    check_products(compiled(model), ((codes - 8) * scales[:, groups]).T)


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [
        ("bits", 5, "bits must be 2, 4 or 8, not 5"),
        ("N", 9, "the weights have 128 elements, but must have 144"),
        ("block_size", 3, "a block of 3 codes does not fill whole bytes"),
        ("K", 31, "the left operand has 32 columns, but the right one has 31 rows"),
    ],
)
def test_matmul_nbits_refusals(refusal, attribute, value, message):
    model, _, _ = nbits(4, 32, 32, 8, None)
    next(each for each in model.graph.node[0].attribute if each.name == attribute).i = value
    assert message in refusal(model)


@pytest.mark.parametrize(
    ("dtype", "axis", "block", "has_zero_point"),
    [
        (ml_dtypes.int4, 0, 32, False),
        (ml_dtypes.int4, 0, 24, True),
        (np.int8, 1, 0, True),
        (np.uint8, 1, 16, True),
    ],
)
def test_dequantized_weights(compiled, dtype, axis, block, has_zero_point):
    """The last has its blocks across the product's columns, so it is widened when it is compiled."""
    random = np.random.default_rng(0)
    limits = ml_dtypes.iinfo(dtype)
    codes = random.integers(limits.min, limits.max + 1, (101, 1000))
    shape = (
        [-(-size // block) if i == axis else size for i, size in enumerate(codes.shape)] if block else [1000]
    )
    zeros = random.integers(limits.min, limits.max + 1, shape) * has_zero_point
    constants = {"w": codes.astype(dtype), "s": random.normal(0, 0.01, shape).astype(np.float32)}
    constants |= {"z": zeros.astype(dtype)} if has_zero_point else {}
    nodes = [
        helper.make_node("DequantizeLinear", list(constants), ["wide"], axis=axis, block_size=block),
        helper.make_node("MatMul", ["x", "wide"], ["y"]),
    ]
    model = model_of(nodes, {"x": (np.float32, [1, "rows", 101])}, constants)
    zeros, scales = (
        spread(each, block, codes.shape[axis], axis) if block else each for each in (zeros, constants["s"])
    )
    run = compiled(model)
    check_products(run, (codes - zeros) * scales)
    if axis == 0 or not block:
        assert_stays_narrow(run, model)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_short_floats_behind_a_cast(compiled, dtype):
    """One table serves a lookup and a product, as tied embeddings do."""
    table = np.random.default_rng(0).standard_normal((2000, 102)).astype(dtype)
    nodes = [
        helper.make_node("Cast", ["table"], ["wide"], to=1),
        helper.make_node("Gather", ["wide", "tokens"], ["rows"]),
        helper.make_node("Transpose", ["wide"], ["weights"]),
        helper.make_node("MatMul", ["rows", "weights"], ["y"]),
    ]
    run = compiled(model_of(nodes, {"tokens": (np.int64, ["count"])}, {"table": table}))
    exact = table.astype(np.float64)
    for tokens in ([-1], [5, 0, 1999, 7, 7, 8, 9]):
        assert relative_error(run(tokens=np.array(tokens))[0], exact[tokens] @ exact.T) < 2e-6
    assert run.artifact.stat().st_size < 2.5 * table.nbytes


@pytest.mark.parametrize(
    ("dtype", "bits", "has_zero_point", "gather_axis"),
    [
        (ml_dtypes.int4, 4, True, 0),
        (ml_dtypes.uint4, 4, False, 1),
        (np.uint8, 4, True, 0),
        (np.uint8, 8, False, 0),
    ],
)
def test_gather_block_quantized(compiled, dtype, bits, has_zero_point, gather_axis):
    random = np.random.default_rng(0)
    is_packed = dtype == np.uint8
    least = ml_dtypes.iinfo(dtype).min
    codes = random.integers(least, least + (1 << bits), (4000, 88))
    zeros = random.integers(least, least + (1 << bits), (4000, 3))
    store = (lambda array: pack(array, bits)) if is_packed else (lambda array: array.astype(dtype))
    constants = {"table": store(codes), "s": random.standard_normal((4000, 3), np.float32)}
    if has_zero_point:
        constants["z"] = store(zeros)
    else:
        zeros[:] = 1 << bits - 1 if is_packed else 0
    inputs = ["table", "indices", *list(constants)[1:]]
    node = microsoft(
        "GatherBlockQuantized", inputs, bits=bits, block_size=32, gather_axis=gather_axis, quantize_axis=1
    )
    model = model_of([node], {"indices": (np.int32, [2, "count"])}, constants)
    table = (codes - spread(zeros, 32, 88, 1)) * spread(constants["s"], 32, 88, 1)

    run = compiled(model)
    indices = np.array([[0, 87, -1], [3, 3, -88]], np.int32)
    (y,) = run(indices=indices)
    np.testing.assert_array_equal(y, table.take(indices, gather_axis).astype(np.float32))
    np.testing.assert_array_equal(y, peer(model, indices=indices)[0])
    assert not run(indices=np.array([[4000], [-4001]], np.int32))[0].any()
    if gather_axis == 0:
        assert_stays_narrow(run, model)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_few_rows_are_as_precise_as_many(compiled, bits):
    """The error follows the weights, which here are nearly all zero, and not their zero point."""
    random = np.random.default_rng(0)
    columns, depth, block, zero = 24, 1024, 128, 1 << (bits - 1)
    codes = zero + (random.random((columns, depth)) < 0.01) * random.choice([-1, 1], (columns, depth))
    codes[0] = zero
    scales = random.uniform(0.5, 1, (columns, depth // block)).astype(np.float32)
    node = microsoft("MatMulNBits", ["x", "b", "s"], K=depth, N=columns, bits=bits, block_size=block)
    constants = {"b": pack(codes.reshape(columns, -1, block), bits), "s": scales}
    run = compiled(model_of([node], {"x": (np.float32, ["rows", depth])}, constants))
    weights = ((codes - zero) * spread(scales, block, depth, 1)).T
    for rows in (1, 3, 8):
        x = random.normal(1000, 1, (rows, depth)).astype(np.float32)
        assert (abs(run(x=x)[0] - x @ weights) <= 5e-7 * (x @ abs(weights))).all()
