"""Integer products against exact references, and ONNX Runtime's quantized operators against ONNX Runtime."""

import platform
from pathlib import Path

import numpy as np
import pytest
from onnx import numpy_helper

from models.accounting import check_accounts
from tests.frontend.text_models import parse, run_onnxruntime, run_reference

# Between them they take each way to multiply that this CPU can run.
LEVELS = {"x86-64": "sse2", "x86-64-v3": "avx2", "x86-64-v4": "avx512bw"}
FLAGS = Path("/proc/cpuinfo").read_text().split() if platform.machine() == "x86_64" else []
TARGETS = ["native", *(level for level, flag in LEVELS.items() if flag in FLAGS)]

PRODUCTS = """(uint8[N,5,22] a, int8[22,37] wa, uint8 za,
        int8[N,24] b, uint8[24,70] wb, int8[N] zb, uint8[70] wzb,
        uint8[2,N,40] c, uint8[2,40,9] d, uint8 zd, int8[40,33] w7,
        int8[N,3,9,8] e, int8[18,3,3,3] we, int8 ze,
        uint8[N,24,6,7] f, uint8[20,24,3,2] wf, uint8[20] wzf, int8[12,8,3,3] w7g, uint8[6,8,1,1] g,
        int8[1,8,3,4,5] h, int8[17,8,3,3,3] k) => (p, q, r, s, t, u, v, x, y) {
    p = MatMulInteger(a, wa, za)
    q = MatMulInteger(b, wb, zb, wzb)
    r = MatMulInteger(c, d, za, zd)
    s = MatMulInteger(c, w7)
    t = ConvInteger <pads = [1, 1, 1, 1], strides = [2, 2]> (e, we, ze)
    u = ConvInteger <pads = [2, 0, 1, 1], dilations = [2, 1]> (f, wf, za, wzf)
    v = ConvInteger <pads = [1, 1, 1, 1], group = 3> (f, w7g, za)
    x = ConvInteger <group = 3> (f, g, za, zd)
    y = ConvInteger <pads = [1, 1, 1, 1, 1, 1]> (h, k)
}"""


def convolve(x, w, pads=None, strides=None, dilations=None, group=1):
    count = x.ndim - 2
    pads, strides, dilations = pads or [0] * 2 * count, strides or [1] * count, dilations or [1] * count
    x = np.pad(x, [(0, 0), (0, 0), *zip(pads[:count], pads[count:], strict=True)])
    spans = [(size - 1) * step + 1 for size, step in zip(w.shape[2:], dilations, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, tuple(range(2, x.ndim)))
    windows = windows[:, :, *(slice(None, None, step) for step in strides + dilations)]
    summed = ([1, *range(2 + count, 2 + 2 * count)], list(range(1, w.ndim)))
    parts = zip(np.split(windows, group, 1), np.split(w, group), strict=True)
    return np.moveaxis(np.concatenate([np.tensordot(a, b, summed) for a, b in parts], -1), -1, 1)


def exact_products(values):
    v = {name: array.astype(np.int64) for name, array in values.items()}
    image = v["f"] - v["za"]
    return [
        (v["a"] - v["za"]) @ v["wa"],
        (v["b"] - v["zb"][:, None]) @ (v["wb"] - v["wzb"]),
        (v["c"] - v["za"]) @ (v["d"] - v["zd"]),
        v["c"] @ v["w7"],
        convolve(v["e"] - v["ze"], v["we"], [1, 1, 1, 1], strides=[2, 2]),
        convolve(image, v["wf"] - v["wzf"][:, None, None, None], [2, 0, 1, 1], dilations=[2, 1]),
        convolve(image, v["w7g"], [1, 1, 1, 1], group=3),
        convolve(image, v["g"] - v["zd"], group=3),
        convolve(v["h"], v["k"], [1] * 6),
    ]


def draw(declaration, rows, generator, extreme_share):
    """Names that start with "w7" are weights of 7 bits."""
    kind = declaration.type.tensor_type
    dtype = {1: np.float32, 2: np.uint8, 3: np.int8, 6: np.int32, 9: np.bool_}[kind.elem_type]
    shape = [size.dim_value or rows for size in kind.shape.dim]
    if dtype in (np.float32, np.bool_):
        numbers = generator.standard_normal(shape)
        return np.array(numbers if dtype == np.float32 else numbers > 0, dtype)
    least, greatest = (
        (0, 255) if dtype == np.uint8 else (-64, 64) if declaration.name.startswith("w7") else (-128, 127)
    )
    extremes = generator.choice([least, greatest], shape)
    others = generator.integers(least, greatest, shape, endpoint=True)
    return np.where(generator.random(shape) < extreme_share, extremes, others).astype(dtype)


def with_weights(text, generator, extreme_share=0.0):
    """The model, with random constants for the inputs whose names start with "w", and those constants."""
    model = parse(text)
    weights = {}
    for value in [value for value in model.graph.input if value.name.startswith("w")]:
        weights[value.name] = draw(value, 0, generator, extreme_share)
        model.graph.initializer.append(numpy_helper.from_array(weights[value.name], value.name))
        model.graph.input.remove(value)
    return model, weights


def inputs_for(model, rows, generator, extreme_share=0.0):
    return {value.name: draw(value, rows, generator, extreme_share) for value in model.graph.input}


@pytest.mark.parametrize("target", TARGETS)
def test_integer_products_are_exact(compiled, target):
    generator = np.random.default_rng(0)
    model, weights = with_weights(PRODUCTS, generator, 0.6)
    program = compiled(model, "--target", target)
    for rows, extreme_share in [(1, 0), (7, 1), (2, 1)]:
        inputs = inputs_for(model, rows, generator, extreme_share)
        for actual, expected in zip(program(**inputs), exact_products(inputs | weights), strict=True):
            np.testing.assert_array_equal(actual, expected.astype(np.int32), strict=True)


@pytest.mark.parametrize(
    ("target", "bits", "instruction"),
    [
        ("x86-64-v3", 8, "vpmaddwd"),
        ("x86-64-v3", 7, "vpmaddubsw"),
        ("alderlake", 8, "vpdpbusd"),
        ("cascadelake", 8, "vpdpbusd"),
        ("neoverse-n1", 8, "sdot"),
    ],
)
def test_each_target_uses_its_dot_product(compiled, tmp_path, target, bits, instruction):
    text = f"(uint8[6,32] x, int8[32,64] w{bits}) => (y) {{ y = MatMulInteger(x, w{bits}) }}"
    model, _ = with_weights(text, np.random.default_rng(0), 0.5)
    compiled(model, "--target", target, "--dump-ir", tmp_path / "stages")
    assembly = "".join(path.read_text() for path in (tmp_path / "stages").glob("*.s"))
    assert instruction in assembly
    assert ("vpmaddubsw" in assembly) == (bits == 7)


@pytest.mark.parametrize(("target", "bits"), [("alderlake", 256), ("znver4", 512)])
def test_vnni_multiplies_shorts_where_zero_points_cannot_leave_the_sum(compiled, tmp_path, target, bits):
    text = """(uint8[1,16,6,6] x, int8[64,8,1,1] w, uint8 a, int8 b) => (y) {
        y = ConvInteger <group = 2> (x, w, a, b)
    }"""
    model, _ = with_weights(text, np.random.default_rng(0))
    compiled(model, "--target", target, "--dump-ir", stages := tmp_path / "stages")
    assert "vpdpwssd" in "".join(path.read_text() for path in stages.glob("*.s"))
    # LLVM can also make that of vpmaddwd and an addition, so only the intrinsic shows which row was taken.
    assert f"vpdpwssd.{bits}" in "".join(path.read_text() for path in stages.glob("*.ll"))


# Scales are powers of two, so that floats are exact too and no rounding can go another way.
RESIDUAL_BLOCK = """(float[N,8,6,5] x, int8[8,8,3,3] w, int32[8] wb, {weight}[10,240] wg) => (y) <
        float sx = {{0.03125}}, {byte} zx = {{5}}, float sa = {{0.5}}, {byte} za = {{17}},
        float[8] sw = {{0.0078125, 0.015625, 0.03125, 0.0078125, 0.015625, 0.03125, 0.0625, 0.0078125}},
        float sb = {{0.03125}}, {weight} zg = {{3}}> {{
    qx = QuantizeLinear(x, sx, zx)
    dx = DequantizeLinear(qx, sx, zx)
    dw = DequantizeLinear <axis = 0> (w, sw)
    db = DequantizeLinear(wb, sb)
    c = Conv <pads = [1, 1, 1, 1]> (dx, dw, db)
    qc = QuantizeLinear(c, sa, za)
    dc = DequantizeLinear(qc, sa, za)
    sum = Add(dc, dx)
    positive = Relu(sum)
    qp = QuantizeLinear(positive, sa, za)
    dp = DequantizeLinear(qp, sa, za)
    pooled = MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (dp)
    flat = Flatten(pooled)
    dg = DequantizeLinear(wg, sb, zg)
    y = Gemm <transB = 1> (flat, dg)
}}"""


@pytest.mark.parametrize(("byte", "weight"), [("int8", "int8"), ("uint8", "uint8")])
def test_dequantized_operands_are_multiplied_as_integers(compiled, tmp_path, byte, weight):
    generator = np.random.default_rng(1)
    model, _ = with_weights(RESIDUAL_BLOCK.format(byte=byte, weight=weight), generator)
    program = compiled(model, "--dump-ir", tmp_path / "stages")
    check_accounts(tmp_path / "model.onnx", program.artifact)
    for name in ["conv", "matmul"]:
        kernels = list((tmp_path / "stages").glob(f"{name}*.lowered.tir"))
        assert kernels
        assert all("dot_" in path.read_text() for path in kernels)
    inputs = inputs_for(model, 3, generator)
    np.testing.assert_array_equal(program(**inputs)[0], run_reference(model, inputs)[0], strict=True)


MICROSOFT = """(uint8[N,4,6,6] a, uint8[N,4,6,6] b, bool[N,4,6,6] mask, uint8[N,20] m, int8[9,20] w7,
        int32[9] wb, float[N,3,20] x, int8[20,9] w7x, float[9] wf)
        => (added, multiplied, chosen, joined, squashed, leaky, shares, pooled, means,
            bytes, floats, dynamic, given)
        <float s = {0.021}, uint8 z = {120}, float t = {0.047}, uint8 y = {99}, float unit = {0.00390625},
         uint8 zero = {0}, int8 none = {0}, int8 some = {3}, float wide = {0.9},
         float[9] columns = {0.011, 0.012, 0.013, 0.014, 0.015, 0.016, 0.017, 0.018, 0.019},
         int8[9] nones = {0, 0, 0, 0, 0, 0, 0, 0, 0}> {
    added = com.microsoft.QLinearAdd(a, s, z, b, t, y, t, z)
    multiplied = com.microsoft.QLinearMul(a, s, z, b, t, y, t, z)
    chosen = com.microsoft.QLinearWhere(mask, a, s, z, b, t, y, t, z)
    joined = com.microsoft.QLinearConcat <axis = 1> (t, z, a, s, z, b, t, y)
    squashed = com.microsoft.QLinearSigmoid(a, s, z, unit, zero)
    leaky = com.microsoft.QLinearLeakyRelu <alpha = 0.2> (a, s, z, t, y)
    shares = com.microsoft.QLinearSoftmax <axis = -1, opset = 13> (a, s, z, unit, zero)
    pooled = com.microsoft.QLinearAveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (a, s, z, t, y)
    means = com.microsoft.QLinearGlobalAveragePool <channels_last = 1> (a, s, z, t, y)
    bytes = com.microsoft.QGemm <transB = 1> (m, s, z, w7, columns, nones, wb, wide, y)
    floats = com.microsoft.QGemm <transB = 1, alpha = 0.5> (m, s, z, w7, t, some, wb)
    dynamic = com.microsoft.DynamicQuantizeMatMul(x, w7x, columns, nones, wf)
    given = com.microsoft.MatMulIntegerToFloat(m, w7x, s, t, z, some, wf)
}"""


def test_onnxruntimes_operators_agree_with_it(compiled):
    generator = np.random.default_rng(2)
    model, _ = with_weights(MICROSOFT, generator)
    inputs = inputs_for(model, 3, generator)
    results = zip(model.graph.output, compiled(model)(**inputs), run_onnxruntime(model, inputs), strict=True)
    for output, actual, expected in results:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), output.name
        if actual.dtype == np.float32:
            np.testing.assert_allclose(actual, expected, 1e-5, 1e-5, err_msg=output.name)
        else:  # A value halfway between two bytes may round either way.
            difference = np.abs(actual.astype(int) - expected)
            assert difference.max() <= 1, output.name
            assert difference.mean() < 0.02, output.name
