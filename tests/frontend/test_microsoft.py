"""The operators of ONNX Runtime's own domain, one node at a time, against ONNX Runtime."""

import re
from pathlib import Path

import numpy as np
import pytest
from onnxruntime.capi import _pybind_state

from tests.frontend.single_nodes import Weight, floats, integers, microsoft

IMAGE, KERNEL = floats(2, 4, 6, 7), Weight(floats(6, 2, 3, 3, scale=0.3))
BYTES = integers(np.uint8, 0, 256, 2, 6, 7, 4)
BOXES = np.float32([[0.1, 0.2, 0.9, 0.7], [0, 0, 1, 1], [0.8, -0.3, 0.1, 1.2]])


def number(dtype, value):
    return Weight(np.array(value, dtype))


def fused_conv(activation, *parameters):
    listed = {"activation_params": parameters} if parameters else {}
    operands = [IMAGE, KERNEL, Weight(floats(6)), floats(2, 6, 4, 5) if len(parameters) == 1 else None]
    return microsoft("FusedConv", *operands, group=2, activation=activation, **listed)


def fused_gemm(activation, **parameters):
    listed = {f"activation_{name}": value for name, value in parameters.items()}
    operands = [floats(5, 3), Weight(floats(7, 5)), Weight(floats(7))]
    return microsoft(
        "FusedGemm", *operands, transA=1, transB=1, alpha=0.7, beta=2.0, activation=activation, **listed
    )


def qlinear_conv(image, **attributes):
    weights = [Weight(integers(np.int8, -60, 60, 5, 4, 3, 3)), number("f", 2**-7), number(np.int8, 0)]
    result = [number("f", 0.7), number(np.uint8, 120), Weight(integers(np.int32, -900, 900, 5))]
    return microsoft(
        "QLinearConv", image, number("f", 2**-3), number(np.uint8, 99), *weights, *result, **attributes
    )


FUSED = [
    *(fused_conv(name) for name in ["Relu", "Tanh", "Sigmoid", "HardSwish"]),
    fused_conv("LeakyRelu", 0.2),
    fused_conv("Clip", -0.5, 0.75),
    fused_conv("HardSigmoid", 0.3, 0.4),
    microsoft("FusedConv", floats(1, 2, 9), floats(3, 2, 2), auto_pad="SAME_UPPER", strides=[2]),
    *(fused_gemm(name) for name in ["Relu", "Tanh", "Sigmoid", "Softplus", "Softsign"]),
    *(fused_gemm(name, alpha=0.3) for name in ["LeakyRelu", "Elu", "Celu", "ThresholdedRelu"]),
    *(fused_gemm(name, alpha=0.3, beta=0.6) for name in ["HardSigmoid", "ScaledTanh", "ParametricSoftplus"]),
    fused_gemm("Selu", alpha=0.3, gamma=1.5),
    microsoft("TransposeMatMul", floats(2, 3, 4), floats(2, 5, 4), transB=1, alpha=0.5),
    microsoft("NhwcMaxPool", BYTES, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 0]),
    qlinear_conv(BYTES, channels_last=1, pads=[1, 0, 0, 1]),
    qlinear_conv(BYTES.transpose(0, 3, 1, 2).copy(), strides=[2, 1]),
]

GENERAL = [
    *(microsoft("CDist", floats(5, 9), floats(4, 9), metric=name) for name in ["euclidean", "sqeuclidean"]),
    microsoft(
        "ConvTransposeWithDynamicPads",
        IMAGE,
        floats(4, 3, 3, 3),
        np.int64([1, 0, 2, 1]),
        floats(3),
        strides=[2, 1],
    ),
    microsoft("CropAndResize", IMAGE, BOXES, np.int32([1, 0, 1]), np.int32([4, 5]), extrapolation_value=7.0),
    microsoft("CropAndResize", IMAGE, BOXES, np.int32([1, 0, 1]), Weight(np.int32([1, 3])), mode="nearest"),
    microsoft("ExpandDims", IMAGE, number(np.int32, -2)),
    microsoft("GatherND", IMAGE, np.int32([[1, 3], [0, 2]])),
    microsoft(
        "GridSample", IMAGE, floats(2, 3, 3, 2), mode="bilinear", padding_mode="border", align_corners=1
    ),
    microsoft("Inverse", floats(3, 5, 5) + 4 * np.eye(5, dtype="f")[::-1]),
    microsoft(
        "MatMulInteger16", integers(np.int16, -9000, 9000, 3, 5), integers(np.int16, -9000, 9000, 5, 4)
    ),
    microsoft("Pad", floats(3, 4), np.int64([1, 0, 2, 1]), np.float32([3])),
    microsoft("Range", np.array(2, np.int32), np.array(9, np.int32)),
    microsoft("Range", np.float32([2]), np.float32([-1]), np.float32([-0.5])),
    microsoft("Trilu", IMAGE, np.array(1), upper=0),
    microsoft("UnfoldTensor", IMAGE, dim=2, size=3, step=2),
    microsoft("Unique", np.float32([3, 1, 3, 2, 1, 3]), outputs=3),
    *(
        microsoft(
            "MatMulBnb4",
            floats(3, 21),
            Weight(integers(np.uint8, 0, 256, 74)),
            Weight(floats(10)),
            K=21,
            N=7,
            block_size=16,
            quant_type=kind,
        )
        for kind in (0, 1)
    ),
]


def experts(rows=24, **attributes):
    first = [Weight(floats(4, rows, 16, scale=0.3)), Weight(floats(4, rows))]
    second = [Weight(floats(4, 16, 24, scale=0.3)), Weight(floats(4, 16))]
    return microsoft("MoE", floats(2, 3, 16), floats(6, 4), *first, *second, **attributes)


def quantized_experts(bits, *, has_zero_points=False, has_shares=False, **attributes):
    blocks = [32 // attributes["block_size"]] if "block_size" in attributes else []
    layers, zero_points = [], []
    for rows in (64, 32):
        codes = integers(np.uint8, 0, 256, 4, rows, 32 * bits // 8)
        layers += [
            Weight(codes),
            Weight(np.abs(floats(4, rows, *blocks, scale=0.5 / 2**bits))),
            Weight(floats(4, rows)),
        ]
        *outer, last = [4, rows, *blocks]
        zero_points.append(
            Weight(integers(np.uint8, 0, 256, *outer, -(-last * bits // 8))) if has_zero_points else None
        )
    shares = np.abs(floats(5, 4)) if has_shares else None
    operands = [floats(5, 32), floats(5, 4), *layers, None, None, None, *zero_points, None, shares]
    return microsoft(
        "QMoE",
        *operands,
        expert_weight_bits=bits,
        k=2,
        activation_type="swiglu",
        swiglu_fusion=1,
        **attributes,
    )


def linear_attention(query_heads, key_heads, decay_width, **attributes):
    rule = attributes.get("update_rule", "gated_delta")
    operands = [
        floats(2, 5, query_heads * 4),
        floats(2, 5, key_heads * 4, scale=0.4),
        floats(2, 5, 2 * 3),
        floats(2, 2, 4, 3),
    ]
    operands.append(-np.abs(floats(2, 5, decay_width)) if "gated" in rule else None)
    operands.append(np.abs(floats(2, 5, 2, scale=0.5)) if "delta" in rule else None)
    return microsoft(
        "LinearAttention", *operands, outputs=2, q_num_heads=query_heads, kv_num_heads=2, **attributes
    )


def multimodal_rotary(**attributes):
    tables = [Weight(floats(9, 8)), Weight(floats(9, 8))]
    return microsoft(
        "MRotaryEmbedding",
        floats(2, 3, 5, 16),
        integers(np.int64, 0, 9, 3, 2, 5),
        *tables,
        mrope_section=[4, 3, 1],
        **attributes,
    )


DECODER_LAYERS = [
    *(experts(activation_type=name, k=2) for name in ["relu", "gelu", "silu", "identity"]),
    experts(k=3, normalize_routing_weights=1),
    experts(
        48,
        k=1,
        activation_type="swiglu",
        swiglu_fusion=1,
        activation_alpha=1.7,
        activation_beta=1.0,
        swiglu_limit=0.8,
    ),
    *(quantized_experts(bits) for bits in (2, 4, 8)),
    quantized_experts(4, has_zero_points=True),
    quantized_experts(4, has_zero_points=True, block_size=16),
    quantized_experts(4, has_shares=True, normalize_routing_weights=0),
    quantized_experts(4, has_shares=True, normalize_routing_weights=1, block_size=16),
    *(linear_attention(4, 2, 8, update_rule=rule) for rule in ["linear", "gated", "delta"]),
    linear_attention(1, 1, 2, scale=0.3),
    microsoft("CausalConvWithState", floats(2, 4, 5), floats(4, 1, 3), outputs=2, ndim=1),
    microsoft(
        "CausalConvWithState",
        floats(2, 1, 4),
        floats(4, 1, 3),
        floats(4),
        floats(2, 4, 4),
        outputs=2,
        dilation=2,
        channels_last=1,
        activation="silu",
    ),
    microsoft("LinearAttentionGate", floats(2, 3, 4), floats(4), floats(4), floats(2, 3, 4), outputs=2),
    microsoft("GatedRMSNorm", floats(2, 3, 8), floats(4), floats(2, 3, 8)),
    microsoft("GatedRMSNorm", floats(3, 8), floats(8), floats(3, 8), activation="sigmoid", epsilon=0.1),
    microsoft("GatedAdd", floats(3, 8), floats(3, 8), floats(3, 1)),
    multimodal_rotary(),
    multimodal_rotary(mrope_layout=1, interleaved=1, scale=0.5),
]


def quantized_attention(columns, *rest, **attributes):
    weights = [Weight(integers(np.int8, -60, 60, 16, 48)), Weight(floats(48))]
    scales = [np.array(0.01, "f"), Weight(np.abs(floats(*columns, scale=0.01)))]
    zero_points = [np.array(117, np.uint8), Weight(integers(np.int8, -3, 3, *columns))]
    data = integers(np.uint8, 0, 256, 2, 3, 16)
    return microsoft(
        "QAttention", data, *weights, *scales, rest[0], *zero_points, *rest[1:], num_heads=2, **attributes
    )


def tokens(count):
    return [floats(4, count, 16) for _ in range(3)]


CACHE = [floats(4, 2, 7, 8), floats(4, 2, 7, 8), np.int32([3])]
BEAMS = integers(np.int32, 0, 2, 2, 2, 7)
PADDING = np.int32([[1, 1, 1, 1], [0, 1, 1, 1], [0, 0, 1, 1], [1, 1, 1, 1]])

ATTENTION = [
    quantized_attention([], np.int32([3, 2])),
    quantized_attention([48], None, floats(2, 2, 2, 4, 8), outputs=2, unidirectional=1, scale=0.2),
    *(
        microsoft("Attention", floats(2, 3, 8), floats(8, 24), floats(24), np.int32(mask), num_heads=2)
        for mask in ([3, 2, 1, 0], [3, 2, 0, 3, 6, 0, 3, 6])
    ),
    microsoft(
        "MultiHeadAttention",
        *tokens(4),
        floats(48),
        None,
        floats(1, 2, 4, 4),
        outputs=4,
        num_heads=2,
        unidirectional=1,
    ),
    microsoft(
        "MultiHeadAttention", *tokens(2), None, None, None, *CACHE, outputs=3, num_heads=2, unidirectional=1
    ),
    microsoft("MultiHeadAttention", *tokens(1), None, None, None, *CACHE, BEAMS, outputs=4, num_heads=2),
    microsoft(
        "DecoderMaskedMultiHeadAttention",
        *tokens(1),
        PADDING,
        floats(1, 2, 1, 4),
        *CACHE,
        outputs=4,
        num_heads=2,
        past_present_share_buffer=1,
        output_qk=1,
    ),
    microsoft(
        "DecoderMaskedMultiHeadAttention",
        *tokens(1),
        None,
        None,
        *CACHE,
        np.int32([2]),
        BEAMS,
        floats(48),
        outputs=3,
        num_heads=2,
        past_present_share_buffer=1,
    ),
    microsoft("DecoderMaskedMultiHeadAttention", floats(4, 1, 16), *CACHE[:2], num_heads=2),
]


def quantized_embedding(*, has_segments):
    ids = [integers(np.int32, 0, 9, 2, 5), integers(np.int32, 0, 2, 2, 5) if has_segments else None]
    shapes = [(9, 8), (7, 8), (2, 8) if has_segments else None, (8,), (8,)]
    tables = [shape and Weight(integers(np.uint8, 0, 256, *shape)) for shape in shapes]
    scales = [shape and Weight(np.abs(floats(scale=0.02))) for shape in shapes]
    zero_points = [shape and Weight(integers(np.uint8, 100, 150)) for shape in shapes]
    mask = np.int32([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]]) if has_segments else None
    return microsoft(
        "QEmbedLayerNormalization", *ids, *tables, mask, *scales, *zero_points, outputs=2, epsilon=1e-3
    )


def quantized_lstm(directions, columns, *optional, **attributes):
    """Its weights have 7 bits, whose products ONNX Runtime does not saturate."""
    weights = [Weight(integers(np.int8, -60, 60, directions, depth, 24)) for depth in (5, 6)]
    parameters = []
    for _ in weights:
        parameters += [
            Weight(np.abs(floats(directions, *columns, scale=0.01))),
            Weight(np.zeros((directions, *columns), np.int8)),
        ]
    rest = [*optional, *[None] * (5 - len(optional))]
    return microsoft(
        "DynamicQuantizeLSTM",
        floats(4, 3, 5),
        *weights,
        *rest,
        *parameters,
        outputs=3,
        hidden_size=6,
        **attributes,
    )


QUANTIZED = [
    quantized_embedding(has_segments=True),
    quantized_embedding(has_segments=False),
    quantized_lstm(1, []),
    quantized_lstm(1, [24], floats(1, 48), direction="reverse", input_forget=1),
    quantized_lstm(
        2,
        [24],
        Weight(floats(2, 48)),
        None,
        floats(2, 3, 6),
        floats(2, 3, 6),
        floats(2, 18),
        direction="bidirectional",
    ),
]


@pytest.mark.parametrize("node", FUSED + GENERAL + DECODER_LAYERS + ATTENTION + QUANTIZED, ids=str)
def test_a_node(compiled, node):
    node.check(compiled)


def test_a_quantized_lstm_over_sequences_of_different_lengths(compiled):
    """ONNX Runtime leaves finished sequences out of the range of its bytes, which moves the rounding."""
    for actual, expected in quantized_lstm(
        2, [], None, np.int32([4, 1, 3]), direction="bidirectional"
    ).results(compiled):
        np.testing.assert_allclose(actual, expected, atol=5e-3)


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (fused_conv("Softmax"), 'the attribute "activation" is "Softmax"'),
        (fused_conv("Clip"), "activation_params has 0 entries, but Clip takes 2"),
        (microsoft("FusedConv", IMAGE, KERNEL, group=2, stride=2), 'the attribute "stride" is not supported'),
        (microsoft("FusedGemm", IMAGE, floats(7, 2)), '"x0" must have 2 dimensions, but has 4'),
        (experts(k=5), "k is 5, but the axis has only 4 elements"),
        (experts(rows=20), "the experts' weights"),
        (experts(use_sparse_mixer=1), "use_sparse_mixer is not supported"),
        (quantized_lstm(1, [5]), 'dimension 1 of "x10" is 5, but must be 24'),
    ],
    ids=str,
)
def test_a_faulty_node(refusal, node, cause):
    assert cause in refusal(node.model)


def test_a_full_cache_fails_the_run(compiled):
    node = microsoft("MultiHeadAttention", *tokens(5), None, None, None, *CACHE, outputs=3, num_heads=2)
    assert "8 tokens do not fit a cache of 7" in compiled(node.model).error(**node.inputs)


def test_the_manual_lists_all_that_is_lacking():
    page = (Path(__file__).parents[2] / "docs/operators.md").read_text()
    imported = set(page.split("- `com.microsoft`: ")[1].splitlines()[0].split(", "))
    lacking = set(re.findall(r"`(\w+)`", page.split("| lacking |")[1].split("\n\n")[0]))
    kernels = _pybind_state.get_all_opkernel_def()
    runnable = {
        each.op_name
        for each in kernels
        if (each.domain, each.provider) == ("com.microsoft", "CPUExecutionProvider")
    }
    assert lacking == runnable - imported
