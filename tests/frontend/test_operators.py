"""What the conformance suite leaves out: symbolic sizes, constant operands, old opsets, rare attributes."""

import pytest

from tests.frontend.text_models import Case, name_of, run_reference

SHAPES = [
    Case(
        "shape arithmetic",
        """(float[N,L,6] x) => (y, z, r, f) <int64[1] zero = {0}, int64[2] tail = {2, -1}, int64 one = {1},
                                          int64[3] copy = {0, -1, 3}> {
            shape = Shape(x)
            batch = Gather(shape, zero)
            target = Concat <axis = 0> (batch, tail)
            y = Reshape(x, target)
            z = Reshape(x, copy)
            length = Gather(shape, one)
            negative = Neg(length)
            r = Range(negative, length, one)
            f = Flatten <axis = 2> (x)
        }""",
    ),
    Case(
        "slices of symbolic extents",
        """(float[L,H] x) => (a, b, c, d) <int64[2] s = {1, -3}, int64[2] e = {9223372036854775807, 8},
                int64[2] back = {-1, 100}, int64[2] front = {-9223372036854775808, 2},
                int64[2] steps = {-1, -3}, int64[2] axes = {0, 1}, int64[2] far = {9223372036854775807, 2}> {
            a = Slice(x, s, e)
            b = Slice(x, back, front, axes, steps)
            c = Slice(x, e, s)
            d = Slice(x, s, e, axes, far)
        }""",
    ),
    Case(
        "operands as attributes",
        """(float[N,1,6] x) => (a, b, c, d, e, f, g, h) {
            a = Slice <starts = [1], ends = [-1], axes = [2]> (x)
            b, c = Split <axis = 2, split = [2, 4]> (x)
            d = Pad <pads = [0, 1, 2, 1, 0, 0], value = 1.5> (x)
            e = Clip <min = -0.5> (x)
            f, g = TopK <k = 2> (x)
            h = Unsqueeze <axes = [0, 4]> (x)
        }""",
        opset=9,
    ),
    Case(
        "pad, tile, expand and split",
        """(float[N,L] x) => (a, b, c, d, e) <int64[4] pads = {0, 3, 0, 2}, int64[2] twice = {2, 3},
                                            int64[3] wider = {2, 1, 1}> {
            a = Pad <mode = "reflect"> (x, pads)
            b = Tile(x, twice)
            c = Expand(x, wider)
            d, e = Split <axis = 1, num_outputs = 2> (x)
        }""",
    ),
    Case(
        "axes at run time",
        """(float[N,L,3] x, int64[1] axes, int64 axis) => (a, b, c) {
            a = ReduceLogSumExp <keepdims = 0> (x, axes)
            b = Unsqueeze(x, axes)
            c = CumSum <reverse = 1> (x, axis)
        }""",
        integers=(-3, 3),
    ),
    Case(
        "gathers and scatters",
        """(float[L,H] x, int64[3,H] i, float[3,H] u, int64[N,2] rows, float[N] v) => (a, b, c, d) {
            a = GatherElements(x, i)
            b = ScatterElements <reduction = "add"> (x, i, u)
            c = GatherND(x, rows)
            d = ScatterND <reduction = "max"> (x, rows, v)
        }""",
        integers=(-5, 5),
    ),
]

ARITHMETIC = [
    Case(
        "activations",
        """(float[N,H,W] x) => (a, b, c, d, e, f, g) <float thirty = {30}, float three = {3}> {
            large = Mul(x, thirty)
            a = Softplus(large)
            b = Sigmoid(large)
            c = Mish(large)
            d = Gelu <approximate = "tanh"> (x)
            e = HardSwish(x)
            f = Celu <alpha = 2.0> (x)
            g = Pow(x, three)
        }""",
    ),
    Case(
        "exact integer powers",
        "(int64[4] x, int64[4] e) => (y) { y = Pow(x, e) }",
        given={"x": [3, -3, 1, -1], "e": [39, 39, 1000, 1001]},
        oracle=run_reference,
    ),
    Case(
        "normalizations",
        """(float[N,6,H,W] x, float[6] w1, float[6] w2, float[6] w3) => (a, b, c, d, e) {
            variance = Abs(w3)
            a = BatchNormalization(x, w1, w2, w3, variance)
            b = InstanceNormalization(x, w1, w2)
            c = GroupNormalization <num_groups = 2> (x, w1, w2)
            d = LRN <size = 3, alpha = 0.5> (x)
            e = LpNormalization <axis = 1> (x)
        }""",
    ),
    Case(
        "einsum",
        """(float[N,L,4] x, float[N,H,4] y, float[4,4] w) => (a, b, c, d) {
            a = Einsum <equation = "bik,bjk->bji"> (x, y)
            b = Einsum <equation = "...ik, kl, ...jl -> ...ij"> (x, w, y)
            c = Einsum <equation = "bik,kk->i"> (x, w)
            d = Einsum <equation = "bik,cjk"> (x, y)
        }""",
    ),
    Case("determinants", "(float[N,5,5] x) => (y) { y = Det(x) }"),
    Case(
        "long and prime transforms",
        """(float[N,1200,1] x, float[1,521,2] y) => (a, b) {
            a = DFT <onesided = 1> (x)
            b = DFT <inverse = 1> (y)
        }""",
        oracle=run_reference,
    ),
    Case("transform of a symbolic length", "(float[N,L,2] x) => (y) { y = DFT(x) }", oracle=run_reference),
    Case(
        "quantization",
        """(float[N,4,H] x, int8[4,3] w, uint8[L,4] q)
                => (a, b, c) <float[4] scales = {0.01, 0.02, 0.5, 0.003},
                int8[4] zeros = {0, 3, -7, 100}, uint8 offset = {9}> {
            a = QuantizeLinear(x, scales, zeros)
            b = DequantizeLinear(a, scales, zeros)
            c = MatMulInteger(q, w, offset)
        }""",
        integers=(0, 128),
    ),
]

IMAGES = [
    Case(
        "convolutions",
        """(float[N,4,H,W] x, float[6,2,3,2] w, float[6] wb) => (a, b) {
            a = Conv <group = 2, auto_pad = "SAME_LOWER", strides = [2, 3]> (x, w, wb)
            b = Conv <group = 2, dilations = [2, 1], pads = [0, 1, 2, 0]> (x, w)
        }""",
    ),
    Case(
        "transposed convolutions",
        """(float[N,4,H,W] x, float[4,3,3,4] w, float[3] wb) => (a, b, c) {
            a = ConvTranspose <strides = [2, 2], pads = [1, 1, 1, 0], output_padding = [1, 0]> (x, w, wb)
            b = ConvTranspose <group = 2, strides = [4, 3], dilations = [1, 2]> (x, w)
            c = ConvTranspose <strides = [2, 3], auto_pad = "SAME_LOWER"> (x, w)
        }""",
    ),
    Case(
        "pools",
        """(float[N,3,H,W] x) => (a, b, c, d, e) {
            a, b = MaxPool <kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 1, 1], ceil_mode = 1> (x)
            c = AveragePool <kernel_shape = [3, 3], strides = [2, 1], auto_pad = "SAME_UPPER"> (x)
            d = LpPool <kernel_shape = [2, 2], p = 3> (x)
            e = GlobalLpPool(x)
        }""",
    ),
    Case(
        "resize",
        """(float[N,8,H,W] x) => (a, b, c, d) <float[4] up = {1, 1, 2, 3}, float[4] odd = {1, 1, 0.7, 1.6},
                                             int64[2] sizes = {4, 13}> {
            a = Resize <coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"> (x, , up)
            b = Resize <mode = "linear"> (x, , odd)
            c = Resize <mode = "cubic", axes = [2, 3], coordinate_transformation_mode = "align_corners">
                    (x, , , sizes)
            d = Resize <mode = "linear", axes = [2, 3], antialias = 1> (x, , , sizes)
        }""",
    ),
    Case(
        "upsample",
        '(float[N,2,H,W] x) => (y) { y = Upsample <mode = "linear", scales = [1.0, 1.0, 2.0, 1.5]> (x) }',
        opset=7,
    ),
    Case(
        "grid sample",
        """(float[N,3,H,W] x, float[N,L,4,2] grid) => (a, b, c) {
            a = GridSample(x, grid)
            b = GridSample <padding_mode = "reflection", mode = "cubic", align_corners = 1> (x, grid)
            c = GridSample <padding_mode = "border", mode = "nearest"> (x, grid)
        }""",
    ),
    Case(
        "regions",
        """(float[2,3,H,W] x, float[3,4] boxes, int64[3] images, float[2,5] rois) => (a, b) {
            a = RoiAlign <output_height = 2, output_width = 3, spatial_scale = 0.5> (x, boxes, images)
            b = MaxRoiPool <pooled_shape = [2, 3], spatial_scale = 0.5> (x, rois)
        }""",
        integers=(0, 2),
        given={
            "boxes": [[0, 1, 9.5, 12], [-4, -3, 5, 4], [6, 6, 40, 30]],
            "rois": [[1, 0, 1, 9, 12], [0, 4, 4, 40, 9]],
        },
    ),
]

SELECTIONS = [
    Case(
        "sorting with ties",
        """(int64[H,300] x) => (a, b, c, d) <int64[1] few = {5}, int64[1] all = {300}> {
            a, b = TopK <axis = 0> (x, few)
            c, d = TopK <largest = 0> (x, all)
        }""",
        integers=(-20, 20),
    ),
    Case(
        "unique",
        """(int64[H,W,2] x) => (a, b, c, d, e, f, g, h) <int64[2] rows = {-1, 2}> {
            a, b, c, d = Unique <sorted = 0> (x)
            pairs = Reshape(x, rows)
            e, f, g, h = Unique <axis = 0> (pairs)
        }""",
    ),
    Case(
        "sizes from data",
        """(float[H,W] x, bool[H] keep) => (a, b) {
            positive = Relu(x)
            found = NonZero(positive)
            rows = Transpose(found)
            values = GatherND(x, rows)
            a = Softmax(values)
            b = Compress <axis = 0> (x, keep)
        }""",
    ),
    Case(
        "non-maximum suppression",
        """(float[N,200,4] boxes, float[N,3,200] scores)
                => (y) <int64[1] most = {30}, float[1] overlap = {0.3}, float[1] least = {0.2}> {
            y = NonMaxSuppression(boxes, scores, most, overlap, least)
        }""",
    ),
]

RECURRENT = [
    Case(
        "LSTM",
        """(float[L,N,3] x, float[2,16,3] w, float[2,16,4] wr, float[2,32] wb, int32[N] lengths,
                float[2,N,4] h, float[2,N,4] c, float[2,12] wp) => (y, last, cell) {
            y, last, cell = LSTM
                    <hidden_size = 4, direction = "bidirectional"> (x, w, wr, wb, lengths, h, c, wp)
        }""",
        integers=(1, 6),
    ),
    Case(
        "GRU",
        """(float[L,N,3] x, float[1,12,3] w, float[1,12,4] wr, float[1,24] wb) => (a, b) {
            a = GRU <hidden_size = 4, linear_before_reset = 1, direction = "reverse"> (x, w, wr, wb)
            b = GRU <hidden_size = 4, clip = 1.0> (x, w, wr, wb)
        }""",
    ),
    Case(
        "RNN",
        """(float[L,N,3] x, float[2,4,3] w, float[2,4,4] wr) => (y, last) {
            y, last = RNN <hidden_size = 4, direction = "bidirectional",
                           activations = ["HardSigmoid", "Softsign"],
                           activation_alpha = [0.3], activation_beta = [0.4]> (x, w, wr)
        }""",
    ),
]

MICROSOFT = [
    Case(
        "Attention",
        """(float[N,L,8] x, float[8,24] w, float[24] wb, int32[N] ends, float[2,N,2,H,4] past)
                => (a, b, present) {
            a = com.microsoft.Attention <num_heads = 2> (x, w, wb, ends)
            b, present = com.microsoft.Attention <num_heads = 2, unidirectional = 1> (x, w, wb, , past)
        }""",
        integers=(1, 6),
    ),
    Case(
        "MultiHeadAttention",
        """(float[N,L,8] q, float[N,H,8] k, float[N,H,12] v, float[28] wb, int32[N,H] mask,
                float[1,2,L,H] bias) => (y) {
            y = com.microsoft.MultiHeadAttention <num_heads = 2, scale = 0.3> (q, k, v, wb, mask, bias)
        }""",
        integers=(0, 2),
    ),
    Case(
        "MultiHeadAttention with a past",
        """(float[N,L,8] x, float[N,2,H,4] k, float[N,2,H,4] v) => (y, keys, values) {
            y, keys, values = com.microsoft.MultiHeadAttention
                    <num_heads = 2, unidirectional = 1> (x, x, x, , , , k, v)
        }""",
    ),
    Case(
        "layer normalizations",
        """(float[N,L,8] x, float[N,L,8] skip, float[8] w1, float[8] w2, float[8] w3) => (a, sum, b, c) {
            a, , , sum = com.microsoft.SkipLayerNormalization <epsilon = 0.01> (x, skip, w1, w2, w3)
            b = com.microsoft.SkipSimplifiedLayerNormalization <epsilon = 0.01> (x, skip, w1)
            c = SimplifiedLayerNormalization <epsilon = 0.01> (x, w1)
        }""",
    ),
    Case(
        "EmbedLayerNormalization",
        """(int32[N,L] ids, int32[N,L] kinds, float[3,8] w1, float[16,8] w2, float[3,8] w3, float[8] w4,
                float[8] w5) => (y, lengths) <int32 one = {1}> {
            mask = Min(ids, one)
            y, lengths = com.microsoft.EmbedLayerNormalization(ids, kinds, w1, w2, w3, w4, w5, mask)
        }""",
    ),
    Case(
        "GELUs and FusedMatMul",
        """(float[N,L,8] x, float[8] w, float[N,H,8] y) => (a, b, c, d, e) {
            a = com.microsoft.Gelu(x)
            b = com.microsoft.BiasGelu(x, w)
            c = com.microsoft.FastGelu(x, w)
            d = com.microsoft.QuickGelu(x)
            e = com.microsoft.FusedMatMul <transB = 1, alpha = 0.5> (x, y)
        }""",
    ),
    Case(
        "ScaledSiLU",
        """(float[N,L,8] x, float scale, float16 w, float16[N,H] h) => (a, b, c, d, e) {
            a = com.microsoft.ScaledSiLU(x)
            b = com.microsoft.ScaledSiLU <alpha = -2.5> (x)
            c = com.microsoft.ScaledSiLU <alpha = 3.0> (x, scale)
            d = com.microsoft.ScaledSiLU(x, w)
            e = com.microsoft.ScaledSiLU(h, scale)
        }""",
    ),
    Case(
        "RotaryEmbedding",
        """(float[N,L,16] x, int64[N,L] positions, int64[1] start, float[16,4] wc, float[16,4] ws) => (a, b) {
            a = com.microsoft.RotaryEmbedding(x, positions, wc, ws)
            b = com.microsoft.RotaryEmbedding <interleaved = 1> (x, start, wc, ws)
        }""",
    ),
]


CASES = SHAPES + ARITHMETIC + IMAGES + SELECTIONS + RECURRENT + MICROSOFT


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_agrees_with_another_implementation(case, compiled):
    case.check(compiled)
