"""The models of the frontend's tests, one for each operator that those leave out, and some tensors."""

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.frontend import test_control_flow, test_group_query_attention, test_operators, test_quantized
from tests.frontend.text_models import parse
from tests.ml.examples import example_models

X = "float[N,4,6,6] x"
HEADS = "float[N,2,L,4] q, float[N,2,L,4] k"
BYTES = "uint8[N,2,4,4] a, uint8[2,2,4,4] b, float s, uint8 z"
# Inputs, constants, and a node that gives y.
NODES = [
    (X, "int64[4] p = {0, 0, 1, 1}, int64[2] a = {2, -1}", "Pad(x, p, , a)"),
    (X, "int64[2] s = {3, 8}", "CenterCropPad <axes = [2, 3]> (x, s)"),
    (X, "int64[1] k = {2}", "TopK(x, k)"),
    (X, "int64 k = {1}", "Trilu(x, k)"),
    (X, "int64 a = {1}", "CumProd(x, a)"),
    (X, "float r = {0.5}, bool t = {1}", "Dropout(x, r, t)"),
    (X, "float s = {0.5}, int8 z = {1}", "QuantizeLinear(x, s, z)"),
    (X, "float[4] s = {1, 1, 1, 1}", "GroupNormalization <num_groups = 2> (x, s, s)"),
    (X, "", "DepthToSpace <blocksize = 2> (x)"),
    (X, "", "SpaceToDepth <blocksize = 2> (x)"),
    (X, "", "ArgMax <axis = 1> (x)"),
    (X, "", "Cast <to = 17> (x)"),
    (X, "", "BitCast <to = 6> (x)"),
    (X, "", "Hardmax(x)"),
    (X, "", "Bernoulli(x)"),
    (X, "", "MeanVarianceNormalization(x)"),
    (X, "", "DynamicQuantizeLinear(x)"),
    (X, "", "Optional(x) h = OptionalHasElement(y) e = OptionalGetElement(y)"),
    (X, "", "SequenceConstruct(x, x) c = ConcatFromSequence <axis = 1> (y)"),
    (f"{X}, float[6] s", "", "LayerNormalization(x, s, s)"),
    (f"{X}, int64[2] a", "", "Unsqueeze(x, a) s = Squeeze(y, a) r = ReduceL2(x, a)"),
    (f"{X}, int64[N] l", "", "ReverseSequence <time_axis = 1, batch_axis = 0> (x, l)"),
    (f"{X}, float[N,4,2,6] u, int64[N] i", "", "TensorScatter(x, u, i)"),
    (f"{X}, int64[N,4,6,6] i", "", "MaxUnpool <kernel_shape = [2, 2], strides = [2, 2]> (x, i)"),
    (f"{X}, float[2,4,2,2] w, float[N,8,5,5] o", "", "DeformConv(x, w, o)"),
    (f"{X}, int64[N,6,6] t", "", "SoftmaxCrossEntropyLoss <ignore_index = 1> (x, t)"),
    ("float[N,8,25] x", "int64[2] i = {6, 6}, int64[2] b = {2, 2}", "Col2Im(x, i, b)"),
    ("float[N,2,3] x", "int64[4] s = {1, 1, 3, 3}", "AffineGrid(x, s)"),
    ("float[N,32,1] x, float[8] w", "int64 s = {4}", "STFT(x, s, w)"),
    ("float[N,4,L] x, float[4,1,3] w", "", "CausalConvWithState(x, w)"),
    ("int64[N] i", "int64 d = {3}, float[2] v = {0, 1}", "OneHot(i, d, v)"),
    ("int64[2] s", "", "ConstantOfShape <value = int32[1] {3}> (s) e = EyeLike <k = 1> (y)"),
    ("", "int64 n = {8}, float f = {100}", "MelWeightMatrix(n, n, n, f, f) w = HannWindow(n)"),
    (f"{HEADS}, bool[L,L] m", "", "Attention <is_causal = 1, softcap = 2.0> (q, k, k, m, k, k)"),
    (f"{HEADS}, float[9,2] c, int64[N,L] p", "", "RotaryEmbedding(q, c, c, p)"),
    (BYTES, "", "QLinearConv(a, s, z, b, s, z, s, z)"),
    (BYTES, "", "QLinearMatMul(a, s, z, b, s, z, s, z)"),
    ("int4[4,8] w, float[4,2] s", "", "DequantizeLinear <block_size = 4> (w, s)"),
    (
        "float[N,32] x, uint8[3,2,8] w, float[6] s, uint8[3] z",
        "",
        "com.microsoft.MatMulNBits <K = 32, N = 3, bits = 4, block_size = 16> (x, w, s, z)",
    ),
    (
        "uint8[5,16] w, int64[N] i, float[5,2] s",
        "",
        "com.microsoft.GatherBlockQuantized <block_size = 16, quantize_axis = 1, gather_axis = 0> (w, i, s)",
    ),
]


TEXT = """(string[N] x, float[N,2] p, map(int64, float) m, uint8[18] q)
    => (y, one, coded, maps, row, cast, same, pieces, w) {
    lower = StringNormalizer <case_change_action = "LOWER", stopwords = ["a"]> (x)
    tokens = com.microsoft.Tokenizer <mark = 0, mincharnum = 1, pad_value = "#", tokenexp = "[a-z]+"> (lower)
    y = TfIdfVectorizer <mode = "TFIDF", min_gram_length = 1, max_gram_length = 2, max_skip_count = 1,
        ngram_counts = [0, 1], ngram_indexes = [1, 0], pool_strings = ["b", "b", "c"],
        weights = [0.5, 2.0]> (tokens)
    one = ai.onnx.ml.OneHotEncoder <cats_int64s = [1, 900], zeros = 0> (p)
    numbers = ai.onnx.ml.CategoryMapper <cats_strings = ["a", "b"], cats_int64s = [1, 2]> (x)
    coded = ai.onnx.ml.LabelEncoder <keys_int64s = [1, 2], values_tensor = string[2] {"c", "d"}> (numbers)
    maps = ai.onnx.ml.ZipMap <classlabels_strings = ["b", "a"]> (p)
    row = ai.onnx.ml.DictVectorizer <int64_vocabulary = [4, 4, 2]> (m)
    cast = ai.onnx.ml.CastMap <cast_to = "TO_STRING", map_form = "SPARSE", max_map = 3> (m)
    joined = StringConcat(x, coded)
    same = Equal(x, joined)
    pieces, counts = StringSplit <delimiter = ","> (x)
    w = DequantizePacked <format = "gguf:q4_0", shape = [1, 32]> (q)
}"""


def sparse_model():
    model = parse("(float x) => (y) { y = Add(x, w) }")
    values, indices = (
        numpy_helper.from_array(np.float32([5, 7]), "w"),
        numpy_helper.from_array(np.int64([1, 4])),
    )
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 3]))
    return model


def models():
    yield from (parse(case.text, case.opset) for case in test_operators.CASES + test_control_flow.CASES)
    yield from map(parse, [test_quantized.PRODUCTS, test_quantized.MICROSOFT])
    yield test_group_query_attention.make_model(pairs=2, bias=True, sink=True, local_window_size=3)
    yield sparse_model()
    yield parse(TEXT, 29)
    yield from example_models()
    for inputs, constants, node in NODES:
        yield parse(f"({inputs}) => (y) {f'<{constants}>' if constants else ''} {{ y = {node} }}", 27)


def tensors():
    yield numpy_helper.from_array(np.array([["é", ""]], object))
    for dtype in (np.float32, np.float16, np.int64, np.bool_, ml_dtypes.int4):
        yield numpy_helper.from_array(np.arange(6).reshape(2, 3).astype(dtype))
    for element_type in (onnx.TensorProto.DOUBLE, onnx.TensorProto.INT8, onnx.TensorProto.UINT32):
        yield helper.make_tensor("typed", element_type, [3], [1, 2, 3])


def seeds(ingot):
    return [proto.SerializeToString() for proto in (*models(), *tensors())]
