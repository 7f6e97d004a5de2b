"""Products of every form that can be rounded, with weights, inputs and an oracle."""

import platform
from pathlib import Path

import numpy as np
from onnx import helper, numpy_helper

from tests.frontend.text_models import parse

FLAGS = Path("/proc/cpuinfo").read_text().split() if platform.machine() == "x86_64" else []
# Between them they take each instruction that this CPU can run.
TARGETS = ["native", *(name for name, flag in (("x86-64", "sse2"), ("x86-64-v3", "avx2")) if flag in FLAGS)]
SIZES = [{"N": 1, "H": 5, "W": 4}, {"N": 2, "H": 9, "W": 11}, {"N": 13, "H": 3, "W": 3}]

# Inputs whose names start with "w" become weights.
WITH_WEIGHTS = {
    "matrices": """(float[N,H,70] a, float[70,45] wa, float[N,2100] b, float[2100,33] wb, float[45] bias,
            float[7,3] c, float[3,130] wc, float[N,300] d, float[600,300] wd) => (p, q, r, s) {
        t = MatMul(a, wa)
        p = Add(t, bias)
        q = MatMul(b, wb)
        r = MatMul(c, wc)
        s = Gemm <transB = 1> (d, wd)
    }""",
    "images": """(float[N,22,H,W] x, float[37,22,3,3] wa, float[20,22,1,1] wb, float[12,11,3,2] wc,
            float[9,22,3,1] wd) => (p, q, r, s) {
        p = Conv <pads = [1, 1, 1, 1]> (x, wa)
        q = Conv <strides = [2, 2], pads = [1, 0, 0, 1]> (x, wb)
        r = Conv <group = 2, dilations = [1, 2], strides = [2, 1]> (x, wc)
        s = Conv <pads = [2, 1, 0, 0]> (x, wd)
    }""",
    "other windows": """(float[N,17,W] x, float[18,17,3] wa, float[1,8,3,H,W] y, float[17,8,3,3,3] wb,
            float[1,1100,2,2] z, float[5,1100,2,2] wc) => (p, q, r) {
        p = Conv <pads = [1, 1]> (x, wa)
        q = Conv <pads = [1, 1, 1, 1, 1, 1]> (y, wb)
        r = Conv <pads = [1, 1, 1, 1]> (z, wc)
    }""",
}
WITHOUT_WEIGHTS = {
    "batches": """(float[N,H,50] a, float[N,50,W] b, float[19,50] wa) => (p, q) {
        p = MatMul(a, b)
        q = MatMul(wa, b)
    }""",
    "attention": """(float[N,2,W,24] q, float[N,2,24,W] k, float[N,2,W,20] v,
            float[1,2,300,16] long) => (p, r) {
        scores = MatMul(q, k)
        shares = Softmax(scores)
        p = MatMul(shares, v)
        r = Attention <is_causal = 1> (long, long, long)
    }""",
}
# Of the relative L2 error, on normal numbers. Without VNNI, weights have 7 bits.
TOLERANCES = {"int16": 5e-4, "bfloat16": 1e-2, "int8 weights": 1e-2, "int8": 2.5e-2}


def draw(declaration, sizes, random):
    kind = declaration.type.tensor_type
    shape = [size.dim_value or sizes[size.dim_param] for size in kind.shape.dim]
    return random.standard_normal(shape).astype(helper.tensor_dtype_to_np_dtype(kind.elem_type))


def make_model(text, random, **weights):
    model = parse(text, 23)
    for value in [value for value in model.graph.input if value.name.startswith("w")]:
        array = weights[value.name] if value.name in weights else draw(value, {}, random)
        model.graph.initializer.append(numpy_helper.from_array(array, value.name))
        model.graph.input.remove(value)
    return model


def draw_inputs(model, sizes, random):
    return {value.name: draw(value, sizes, random) for value in model.graph.input}


def compile_in(precision, model, target="native", dump_directory=""):
    """Every product that can takes the precision, whether or not it gains."""
    import ingot
    from ingot import _core

    options = _core.CompileOptions()
    options.target, options.forced_precision, options.dump_directory = target, precision, str(dump_directory)
    return ingot.Executable(_core.Model.from_bytes(model.SerializeToString()).compile(options))


def precisions_of(executable):
    """Those of the kernels that multiply."""
    nodes = executable.inspect()["onnx_nodes"]
    products = ("MatMul", "Gemm", "Conv", "Attention", "MatMulNBits")
    return {each for node in nodes if node["op_type"] in products for each in node["precisions"]}


def run(executable, inputs, threads=0):
    import ingot

    return list(ingot.VirtualMachine(executable, threads).run(inputs).values())


def relative_error(actual, expected):
    expected = expected.astype(np.float64)
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def nbits_model(random, depth, columns, *, bits=4, block=32, zero_points=False, level=4):
    """A MatMulNBits node, and the matrix that its weights stand for."""
    blocks = -(-depth // block)
    codes = random.integers(0, 2**bits, (columns, blocks, block), np.uint8)
    scales = random.uniform(-1, 1, (columns, blocks)).astype(np.float32)
    zeros = random.integers(0, 2**bits, scales.shape, np.uint8)

    def packed(values):
        count = 8 // bits
        values = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % count)])
        return sum(values[..., part::count] << (bits * part) for part in range(count))

    model = parse(f"""(float[N,{depth}] x) => (y) {{
        y = com.microsoft.MatMulNBits <K = {depth}, N = {columns}, bits = {bits}, block_size = {block},
            accuracy_level = {level}> (x, codes, scales{", zeros" if zero_points else ""})
    }}""")
    arrays = {"codes": packed(codes), "scales": scales} | ({"zeros": packed(zeros)} if zero_points else {})
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    centres = zeros[..., None] if zero_points else 2 ** (bits - 1)
    weights = (codes.astype(np.float64) - centres) * scales[..., None]
    return model, weights.reshape(columns, -1)[:, :depth].T


def rounded_in_blocks(x, block):
    """As accuracy level 4 allows: to bytes, by each block's largest magnitude."""
    padded = np.pad(x, [(0, 0), (0, -x.shape[1] % block)]).reshape(len(x), -1, block)
    steps = np.abs(padded).max(-1, keepdims=True) * np.float32(1 / 127)
    rounded = np.rint(padded * (1 / np.maximum(steps, np.float32(1e-37)))).astype(np.float64) * steps
    return rounded.reshape(len(x), -1)[:, : x.shape[1]]
