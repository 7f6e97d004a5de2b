"""Meanings that ONNX has corrected, and those that come from ONNX Runtime and the exporters."""

import numpy as np
import pytest

from tests.frontend.text_models import Case, name_of, parse, run_reference

LARGEST = 2**63 - 1
HEADS = "float[N,2,L,4] q, float[N,2,H,4] k, float[N,2,H,4] v"


def recurrent(operator, gates, states):
    return Case(
        f"{operator} on a sequence of no steps",
        f"""(float[L,3,2] x, float[2,{gates * 2},2] w, int32[3] lengths, float[2,3,2] h) => ({states}) {{
            {states} = {operator} <hidden_size = 2, direction = "bidirectional"> (
                x, w, w, "", lengths{", h" * states.count(",")}) }}""",
        given={"lengths": [2, 0, 5]},
    )


CASES = [
    Case(
        "a counted loop with a break",
        """(float[L] x, int64 trips) => (y, steps) {
            y, steps = Loop(trips, "", x) <body = step (int64 i, bool c, float[L] v)
                    => (bool d, float[L] u, int64 j) <int64 two = {2}> {
                d = Less(i, two)
                u = Add(v, v)
                j = Identity(i)
            }>
        }""",
        given={"trips": 9},
    ),
    *(
        Case(
            f"a backward slice to {end}, {form}",
            f"""(float[L,H] x, int64[1] {name}) => (y) <int64[1] back = {{-1}}> {{
                y = Slice(x, back, {name}, back, back) }}""",
            given={name: [end]},
        )
        for end in (LARGEST, 2**31 - 1, 2**31)
        for form, name in [("constant", "weight"), ("fed", "end")]
    ),
    *(
        Case(
            f"a range from {start} to {limit} by {step}",
            f"""(float start, float limit, float step) => (y, z)
                    <float a = {{{start}}}, float b = {{{limit}}}, float c = {{{step}}}> {{
                y = Range(start, limit, step)
                z = Range(a, b, c)
            }}""",
            given={"start": start, "limit": limit, "step": step},
        )
        for start, limit, step in [(0, 0.3, 0.1), (0, 1, 0.1), (-0.7, 1.1, 0.3), (0.9, 0, -0.3)]
    ),
    Case(
        "the nearest pixel in opset 10",
        "(float[N,1,H,W] x) => (y) <float[4] scales = {1, 1, 0.6, 1.7}> { y = Resize(x, scales) }",
        opset=10,
    ),
    Case(
        "a nearest pixel that is a tie only in float32",
        """(float[H,W] x) => (y) <float[2] scales = {1, 0.6}> {
            y = Resize <nearest_mode = "floor"> (x, "", scales) }""",
    ),
    *(
        Case(
            f"{mode} with corners aligned, by a scale that gives no whole size",
            f"""(float[N,1,H,W] x) => (y) <float[4] scales = {{1, 1, 0.5, 1.3}}> {{
                y = Resize <mode = "{mode}", coordinate_transformation_mode = "align_corners"> (x, "", scales)
            }}""",
        )
        for mode in ("nearest", "linear", "cubic")
    ),
    *(
        Case(
            f"{pool} rounds up with auto_pad '{mode}'",
            f"""(float[N,1,H,W] x) => (y) {{
                y = {pool} <kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1, auto_pad = "{mode}"> (x)
            }}""",
        )
        for pool, mode in [("MaxPool", ""), ("AveragePool", ""), ("MaxPool", "VALID")]
    ),
    Case(
        "an average over a window that hangs past the padding",
        """(float[N,1,H,W] x) => (y) {
            y = AveragePool <kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1,
                             count_include_pad = 1> (x)
        }""",
    ),
    *(
        Case(
            f"{mode} padding after a crop",
            f"""(float[H,W] x, int64[4] pads) => (y, z) <int64[4] fixed = {{-3, 2, 2, -1}}> {{
                y = Pad <mode = "{mode}"> (x, pads)
                z = Pad <mode = "{mode}"> (x, fixed)
            }}""",
            given={"pads": [3, -4, -3, 1]},
            oracle=run_reference,
        )
        for mode in ("wrap", "reflect", "edge")
    ),
    Case(
        "unpooling to the size before pooling",
        """(float[N,2,H,W] x) => (y) {
            peaks, places = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)
            shape = Shape(x)
            y = MaxUnpool <kernel_shape = [2, 2], strides = [2, 2]> (peaks, places, shape)
        }""",
    ),
    Case(
        "the default axis of QLinearSoftmax",
        """(uint8[N,3,4] x) => (y) <float step = {0.5}, float share = {0.00390625}, uint8 zero = {0}> {
            y = com.microsoft.QLinearSoftmax <opset = 11> (x, step, zero, share, zero) }""",
        integers=(0, 9),
    ),
    Case(
        "cropping and padding to a shape of int32",
        """(float[3,4] x) => (y) <int32[2] shape = {6, 1}> { y = CenterCropPad(x, shape) }""",
        oracle=run_reference,
    ),
    recurrent("RNN", 1, "y, last"),
    recurrent("GRU", 3, "y, last"),
    recurrent("LSTM", 4, "y, last, cell"),
    Case(
        "dilated blocks in three dimensions",
        """(float[1,24,24] x) => (y) <int64[3] image = {7, 3, 6}, int64[3] block = {2, 3, 2}> {
            y = Col2Im <dilations = [1, 1, 2]> (x, image, block) }""",
        oracle=run_reference,
    ),
    Case(
        "grouped queries that see no key",
        """(float[1,2,8] q, float[1,1,2,2] bias) => (y) <int32[1] last = {1}, int32 total = {2}> {
            y, k, v = com.microsoft.GroupQueryAttention <num_heads = 1, kv_num_heads = 1> (
                q, q, q, "", "", last, total, "", "", "", bias) }""",
        given={"bias": [[[[-np.inf, 0], [1, 2]]]]},
    ),
    Case(
        "queries that see no key",
        """(float[N,2,3,4] q, float[N,2,2,4] k, bool[3,2] flags, float[3,2] bias) => (y, z) {
            y = Attention(q, k, k, flags)
            z = Attention <is_causal = 1> (q, k, k, bias)
        }""",
        opset=23,
        given={"flags": [[0, 1], [0, 0], [1, 1]], "bias": [[-np.inf, 0], [1, 2], [-np.inf, -np.inf]]},
        oracle=run_reference,
    ),
    *(
        Case(
            f"attention over a fixed cache, {settings}",
            f"""({HEADS}, int64[N] counts) => (y) {{
                y = Attention <{settings}> (q, k, v, "", "", "", counts) }}""",
            opset=25,
            integers=(1, 8),
            oracle=run_reference,
        )
        for settings in ("is_causal = 1", "left_window_size = 1, right_window_size = 2")
    ),
    Case(
        "a sliding window after past keys",
        f"""({HEADS}, float[N,2,W,4] past) => (y, keys, values) {{
            y, keys, values = Attention <is_causal = 1, left_window_size = 2> (q, k, v, "", past, past) }}""",
        opset=25,
        oracle=run_reference,
    ),
]


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_convention(compiled, case):
    case.check(compiled)


def test_a_mask_does_not_hide_a_nan_in_a_query_that_sees_keys(compiled):
    text = "(float[1,1,3,2] q, float[1,1,2,2] k, bool[3,2] mask) => (y) { y = Attention(q, k, k, mask) }"
    q = np.float32([[[[np.nan, 1], [np.nan, 1], [1, 1]]]])
    mask = np.array([[True, False], [False, False], [True, True]])
    [y] = compiled(text, opset=23)(q=q, k=np.ones((1, 1, 2, 2), np.float32), mask=mask)
    np.testing.assert_allclose(y[0, 0], [[np.nan, np.nan], [0, 0], [1, 1]], rtol=1e-6)


def test_flexible_attention_where_a_query_sees_no_key(compiled):
    model = parse("""(float[1,1,2,2] q, float[2,2] bias) => (y) {
        y = ai.onnx.preview.FlexAttention(q, q, q) <score_mod = mask (s) => (t) { t = Add(s, bias) }> }""")
    model.opset_import.add(domain="ai.onnx.preview", version=1)
    [y] = compiled(model)(q=np.float32([[[[1, 2], [3, 4]]]]), bias=np.float32([[-np.inf] * 2, [0, -np.inf]]))
    np.testing.assert_allclose(y[0, 0], [[0, 0], [1, 2]], rtol=1e-6)


@pytest.mark.parametrize(("opset", "axes"), [(9, None), (13, [-1, 1]), (29, [2])])
def test_standardizing_data_with_a_large_mean(compiled, opset, axes):
    x = np.float32(3000 + np.random.default_rng(0).standard_normal((2, 8, 16, 16)))
    settings = f"<axes = {axes}>" if axes else ""
    text = f"(float[N,8,16,16] x) => (y) {{ y = MeanVarianceNormalization {settings} (x) }}"
    wide, over = np.float64(x), tuple(axes or [0, 2, 3])
    expected = (wide - wide.mean(over, keepdims=True)) / wide.std(over, keepdims=True)
    # Neighbouring floats are 2.4e-4 apart there.
    np.testing.assert_allclose(compiled(text, opset=opset)(x=x)[0], expected, atol=3e-3)


def test_a_training_batch_of_one_gives_the_bias(compiled):
    program = compiled("""(float[1,2] x, float[2] bias) => (y) <float[2] ones = {1, 1}> {
        y, mean, variance = BatchNormalization <training_mode = 1> (x, ones, bias, ones, ones) }""")
    bias = np.float32([0.123, -0.456])
    np.testing.assert_array_equal(program(x=np.float32([[3000, -77]]), bias=bias)[0], [bias])


SPELT_OUT = """peak = ReduceMax(x, axes) shifted = Sub(x, peak) power = Exp(shifted)
    total = ReduceSum(power, {}) logarithm = Log(total) y = Sub(shifted, logarithm)"""


@pytest.mark.parametrize("nodes", ["y = LogSoftmax <axis = 0> (x)", SPELT_OUT.format("axes")])
def test_the_logarithm_of_a_probability_near_one(compiled, nodes):
    x = np.float32(np.random.default_rng(0).uniform(-40, -20, (19, 5)))
    x[3], x[4, 0] = 0, 0
    [y] = compiled(f"(float[N,5] x) => (y) <int64[1] axes = {{0}}> {{ {nodes} }}")(x=x)
    np.testing.assert_allclose(y, x - np.log1p(np.exp(np.float64(np.delete(x, 3, 0))).sum(0)), rtol=1e-5)


def test_a_sum_along_another_axis_is_no_log_softmax(compiled):
    constants = "<int64[1] axes = {0}, int64[1] other = {1}>"
    Case("", f"(float[H,W] x) => (y) {constants} {{ {SPELT_OUT.format('other')} }}").check(compiled)
