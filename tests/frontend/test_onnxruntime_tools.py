"""Small models go through ONNX Runtime's own tools, and what those write must give its results."""

import platform

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.optimizer import optimize_model

from tests.frontend.text_models import parse

Level = onnxruntime.GraphOptimizationLevel

CLASSIFIER = """(float[N,3,12,12] x, float[16,3,3,3] w1, float[16] wb1, float[16,1,3,3] w2,
        float[16,16,1,1] w3, float[10,32] w4, float[10] wb4) => (float[N,10] y)
        <float low = {0}, float high = {6}> {
    c1 = Conv <pads = [1, 1, 1, 1]> (x, w1, wb1)
    a1 = Clip(c1, low, high)
    c2 = Conv <pads = [1, 1, 1, 1], group = 16> (a1, w2)
    a2 = LeakyRelu <alpha = 0.1> (c2)
    c3 = Conv(a2, w3)
    gate = HardSigmoid(c3)
    gated = Mul(gate, a2)
    sum = Add(gated, a1)
    both = Concat <axis = 1> (sum, gated)
    pooled = AveragePool <kernel_shape = [2, 2]> (both)
    means = GlobalAveragePool(pooled)
    flat = Flatten(means)
    scores = Gemm <transB = 1> (flat, w4, wb4)
    y = Tanh(scores)
}"""

TAGGER = """(float[5,N,8] x, float[2,48,8] w, float[2,48,12] wr, float[2,96] wb, float[12,4] wo)
        => (float[5,2,N,4] y) {
    states = LSTM <hidden_size = 12, direction = "bidirectional"> (x, w, wr, wb)
    y = MatMul(states, wo)
}"""

# One layer of BERT, as PyTorch exports it.
PROJECTIONS = "".join(
    f"""{name}1 = MatMul(h, w{name}) {name}2 = Add({name}1, wb{name}) {name}3 = Reshape({name}2, heads)
        {name} = Transpose <perm = {order}> ({name}3)\n"""
    for name, order in {"q": [0, 2, 1, 3], "k": [0, 2, 3, 1], "v": [0, 2, 1, 3]}.items()
)
ENCODER = f"""(int64[N,6] ids, int64[N,6] kinds, int64[N,6] mask, float[40,32] wwords, float[6,32] wplaces,
        float[2,32] wkinds, float[32] wg1, float[32] wb1, float[32] wg2, float[32] wb2, float[32,32] wq,
        float[32,32] wk, float[32,32] wv, float[32,32] wo, float[32] wbq, float[32] wbk, float[32] wbv,
        float[32] wbo, float[32,32] wup, float[32] wbup) => (float[N,6,32] y)
        <int64[4] heads = {{0, 0, 2, 16}}, int64[3] merged = {{0, 0, 32}}, int64[1] first = {{1}},
         int64[1] second = {{2}}, float one = {{1}}, float low = {{-10000}}, float root = {{4}},
         float half = {{0.5}}, float root2 = {{1.4142135}}, int64[1,6] places = {{0, 1, 2, 3, 4, 5}}> {{
    words = Gather(wwords, ids) at = Gather(wplaces, places) segments = Gather(wkinds, kinds)
    e1 = Add(words, at) e2 = Add(e1, segments)
    h = LayerNormalization <epsilon = 1e-5, axis = -1> (e2, wg1, wb1)
    m1 = Unsqueeze(mask, first) m2 = Unsqueeze(m1, second) m3 = Cast <to = 1> (m2)
    m4 = Sub(one, m3) penalty = Mul(m4, low)
    {PROJECTIONS}
    s1 = MatMul(q, k) s2 = Div(s1, root) s3 = Add(s2, penalty) p = Softmax <axis = 3> (s3)
    c1 = MatMul(p, v) c2 = Transpose <perm = [0, 2, 1, 3]> (c1) c3 = Reshape(c2, merged)
    o1 = MatMul(c3, wo) o2 = Add(o1, wbo) o3 = Add(o2, h)
    n = LayerNormalization <epsilon = 1e-5, axis = -1> (o3, wg2, wb2)
    u1 = MatMul(n, wup) u = Add(u1, wbup)
    g1 = Div(u, root2) g2 = Erf(g1) g3 = Add(g2, one) g4 = Mul(u, g3) y = Mul(g4, half)
}}"""


def with_weights(text):
    generator = np.random.default_rng(0)
    model = parse(text, 17)
    for weight in [each for each in model.graph.input if each.name.startswith("w")]:
        shape = [size.dim_value for size in weight.type.tensor_type.shape.dim]
        array = generator.standard_normal(shape, np.float32) * np.float32(0.3)
        model.graph.initializer.append(numpy_helper.from_array(array, weight.name))
        model.graph.input.remove(weight)
    for index, node in enumerate(model.graph.node):
        node.name = f"node{index}"
    del model.opset_import[1:]
    return model


def inputs_of(model, seed):
    generator = np.random.default_rng(seed)
    inputs = {}
    for each in model.graph.input:
        kind = each.type.tensor_type
        shape = [size.dim_value or 3 for size in kind.shape.dim]
        if each.name == "mask":
            array = np.arange(shape[1]) < generator.integers(2, shape[1] + 1, (shape[0], 1))
        elif each.name == "x":
            array = generator.standard_normal(shape)
        else:
            array = generator.integers(0, 40 if each.name == "ids" else 2, shape)
        inputs[each.name] = array.astype(onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type))
    return inputs


def open_session(path, level, saved=""):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.optimized_model_filepath = str(saved)
    # Otherwise its products of bytes saturate on AVX2. It takes effect from the extended level on.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(path, options)


# Each tool reads one file and writes another.


def optimiser(source, target):
    open_session(source, Level.ORT_ENABLE_EXTENDED, target)


def transformer_optimiser(source, target):
    optimize_model(str(source), "bert", num_heads=2, hidden_size=32, opt_level=0).save_model_to_file(
        str(target)
    )


def to_float16(source, target):
    onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), target)


def to_bnb4(source, target):
    quantizer = MatMulBnb4Quantizer(onnx.load(source), MatMulBnb4Quantizer.NF4, 16)
    quantizer.process()
    quantizer.model.save_model_to_file(str(target))


def dynamic(**options):
    extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    return lambda source, target: quantization.quantize_dynamic(
        source, target, extra_options=extra, **options
    )


def static(form):
    class Samples(quantization.CalibrationDataReader):
        def __init__(self, model):
            self.samples = (inputs_of(model, seed) for seed in range(4))

        def get_next(self):
            return next(self.samples, None)

    return lambda source, target: quantization.quantize_static(
        source,
        target,
        Samples(onnx.load(source)),
        form,
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
    )


QDQ, OPERATORS = quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator
UNSIGNED = quantization.QuantType.QUInt8
# Of the largest output. One byte that rounds the other way moves a result by about a part in 255.
FLOAT, HALF, BYTE = 1e-5, 1e-2, 1e-2


@pytest.mark.parametrize(
    ("text", "tools", "written", "tolerance"),
    [
        (CLASSIFIER, [optimiser], "FusedConv FusedGemm", FLOAT),
        (CLASSIFIER, [to_float16, optimiser], "Cast", HALF),
        (CLASSIFIER, [static(OPERATORS)], "QGemm QLinearAdd QLinearConcat QLinearLeakyRelu", BYTE),
        (CLASSIFIER, [static(QDQ), optimiser], "QLinearConv QLinearMul QLinearAveragePool", BYTE),
        (TAGGER, [dynamic()], "DynamicQuantizeLSTM", BYTE),
        (
            TAGGER,
            [dynamic(per_channel=True, reduce_range=True), optimiser],
            "DynamicQuantizeLSTM DynamicQuantizeMatMul",
            BYTE,
        ),
        (ENCODER, [optimiser], "BiasGelu SkipLayerNormalization", FLOAT),
        (ENCODER, [transformer_optimiser], "Attention EmbedLayerNormalization", FLOAT),
        (ENCODER, [transformer_optimiser, to_float16], "Attention EmbedLayerNormalization", HALF),
        (
            ENCODER,
            [transformer_optimiser, dynamic(reduce_range=True)],
            "QAttention QEmbedLayerNormalization",
            BYTE,
        ),
        (
            ENCODER,
            [transformer_optimiser, dynamic(per_channel=True, weight_type=UNSIGNED), optimiser],
            "QAttention",
            BYTE,
        ),
        (ENCODER, [to_bnb4], "MatMulBnb4", FLOAT),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_the_tools_write(compiled, tmp_path, text, tools, written, tolerance):
    paths = [tmp_path / f"step{index}.onnx" for index in range(len(tools) + 1)]
    onnx.save(with_weights(text), paths[0])
    for tool, source, target in zip(tools, paths, paths[1:], strict=False):
        tool(source, target)
    model = onnx.load(paths[-1])
    assert set(written.split()) <= {node.op_type for node in model.graph.node}
    inputs = inputs_of(model, seed=9)
    (expected,) = open_session(paths[-1], Level.ORT_ENABLE_EXTENDED).run(None, inputs)
    (actual,) = compiled(model)(**inputs)
    np.testing.assert_allclose(actual, expected, 0, tolerance * np.abs(expected).max(), strict=True)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="ONNX Runtime blocks channels only there")
def test_a_model_for_one_machine_is_named(ingot, save, tmp_path):
    saved = tmp_path / "blocked.onnx"
    open_session(save(with_weights(CLASSIFIER)), Level.ORT_ENABLE_ALL, saved)
    for message in [ingot.error("run", saved), ingot("inspect", saved).stdout]:
        assert "layouts for one machine: use the original model" in message
        assert "ORT_ENABLE_EXTENDED" in message
        assert "com.microsoft.nchwc.Conv" in message


def test_an_ort_file_is_named(ingot, save, tmp_path):
    saved = tmp_path / "model.ort"
    open_session(save(with_weights(CLASSIFIER)), Level.ORT_ENABLE_BASIC, saved)
    advice = "ONNX Runtime's own .ort format: use the .onnx file"
    assert advice in ingot.error("run", saved)
    assert advice in ingot.error("inspect", saved.rename(tmp_path / "renamed.onnx"))
