"""The options of GroupQueryAttention that change how its cache is held or what it shows."""

import numpy as np
import pytest

from tests.frontend.single_nodes import Weight, floats, integers, microsoft
from tests.frontend.text_models import run_onnxruntime

HEADS, SHARED, SIZE = 4, 2, 32
OPTIONAL = ["cos", "sin", "positions", "bias", "sink", "k_scale", "v_scale", "q_norm", "k_norm", "counts"]
ANGLES = {"cos": Weight(floats(40, 8)), "sin": Weight(floats(40, 8)), "do_rotary": 1}


def attention(count, room, lengths, *, total=None, new=None, cache=None, outputs=3, **options):
    """`lengths` counts each sequence's tokens, the new ones included."""
    batch = len(lengths)
    keys = [floats(batch, count if new is None else new, SHARED * SIZE) for _ in "kv"]
    past = [cache(batch, SHARED, room) if cache else floats(batch, SHARED, room, SIZE) for _ in "kv"]
    sizes = [np.int32(lengths) - 1, np.array(total or max(lengths), np.int32)]
    optional = [options.pop(name, None) for name in OPTIONAL]
    operands = [floats(batch, count, HEADS * SIZE), *keys, *past, *sizes, *optional]
    return microsoft(
        "GroupQueryAttention", *operands, outputs=outputs, num_heads=HEADS, kv_num_heads=SHARED, **options
    )


def quantized(bits, kind):
    shape = [1] if kind == "PER_TENSOR" else [1, SHARED, 1, SIZE]
    dtype, low, width = (np.int8, -128, SIZE) if bits == 8 else (np.uint8, 0, SIZE // 2)
    return {
        "cache": lambda *outer: integers(dtype, low, low + 256, *outer, width),
        **{name: (np.abs(floats(*shape)) + 2) / 2**bits for name in ("k_scale", "v_scale")},
        "k_quant_type": kind,
        "v_quant_type": kind,
        "kv_cache_bit_width": bits,
    }


def resident(length, room, window):
    """How many tokens a sliding cache holds."""
    while length > room:
        length -= room - window + 1
    return length


SLIDING = {"sliding_window_cache": 1, "local_window_size": 3}


@pytest.mark.parametrize(
    ("count", "room", "lengths", "options"),
    [
        (1, 8, [6, 2], {"outputs": 4, "qk_output": 1, "local_window_size": 3, "bias": floats(2, 1, 1, 6)}),
        (4, 0, [4, 4], {"outputs": 4, "qk_output": 1, "softcap": 1.5}),
        (3, 4, [7], {"outputs": 4, "qk_output": 2, "sink": floats(HEADS), **ANGLES}),
        (3, 9, [5, 1, 4], {"counts": np.int32([2, 1, 0]), "total": 9, **ANGLES}),
        (3, 9, [8, 3], {"counts": np.int32([3, 1]), "local_window_size": 2}),
        (7, 5, [7, 7], SLIDING),
        (1, 5, [12, 6, 2], {**SLIDING, **ANGLES, "bias": floats(3, HEADS, 1, 12)}),
        (9, 3, [20], SLIDING),
        (4, 5, [11, 9], {**SLIDING, "counts": np.int32([4, 1]), "total": 30}),
        (5, 8, [5, 3], quantized(8, "PER_TENSOR")),
        (1, 8, [6, 3], quantized(8, "PER_CHANNEL") | ANGLES),
        (3, 4, [7], quantized(4, "PER_CHANNEL")),
        (1, 5, [12, 6], quantized(4, "PER_TENSOR") | SLIDING),
        (3, 8, [5], {"new": 0, **ANGLES}),
        (1, 8, [5, 7], {"new": 0, "local_window_size": 3}),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else str(value),
)
def test_against_onnxruntime(compiled, count, room, lengths, options):
    node = attention(count, room, lengths, **options)
    (actual, expected), *others = node.results(compiled)
    for index, length in enumerate(lengths):
        # Padding, and the cache past a sequence's end, hold anything.
        queries = options["counts"][index] if "counts" in options else min(count, length)
        np.testing.assert_allclose(actual[index, :queries], expected[index, :queries], 1e-4, 2e-5)
        held = resident(length, room, 3) if "sliding_window_cache" in options else length
        for ours, theirs in others[:2]:
            np.testing.assert_allclose(ours[index, :, :held], theirs[index, :, :held], 1e-5, 1e-6)
    for ours, theirs in others[2:]:
        np.testing.assert_allclose(ours, theirs, 1e-4, 2e-5)


def test_one_artifact_slides_through_a_conversation(compiled):
    model = attention(1, 5, [1], **SLIDING).model
    for each in model.graph.input[:3]:
        each.type.tensor_type.shape.dim[1].dim_param = "count"
    for each in model.graph.input[3:5]:
        each.type.tensor_type.shape.dim[2].dim_param = "room"
    run = compiled(model)
    ours = theirs = [np.full((1, SHARED, 5, SIZE), np.nan, np.float32)] * 2
    length = 0
    for count in [2, 1, 7, 1, 1, 1]:
        length += count
        inputs = attention(count, 5, [length]).inputs
        actual, *ours = run(**inputs | {"x3": ours[0], "x4": ours[1]})
        expected, *theirs = run_onnxruntime(model, inputs | {"x3": theirs[0], "x4": theirs[1]})
        np.testing.assert_allclose(actual, expected, 1e-4, 2e-5, equal_nan=False)


def test_norms_of_queries_and_keys(compiled):
    """ONNX Runtime has them only on GPUs, so it is given heads that are normalised already."""
    norms = {"q_norm": floats(SIZE), "k_norm": floats(SIZE), "qk_norm_epsilon": 0.1, "k_norm_epsilon": 0.5}
    node, plain = attention(3, 4, [7], **ANGLES, **norms), attention(3, 4, [7], **ANGLES)
    inputs = {name: node.inputs[name] for name in plain.inputs}
    for name, weight, epsilon in [("x0", norms["q_norm"], 0.1), ("x1", norms["k_norm"], 0.5)]:
        heads = inputs[name].reshape(1, 3, -1, SIZE)
        inputs[name] = (heads / np.sqrt((heads**2).mean(3, keepdims=True) + epsilon) * weight).reshape(
            1, 3, -1
        )
    for actual, expected in zip(
        compiled(node.model)(**node.inputs), run_onnxruntime(plain.model, inputs), strict=True
    ):
        np.testing.assert_allclose(actual, expected, 1e-4, 2e-5)


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (attention(2, 9, [5], counts=np.int32([3])), "query_seqlens must be from 0 to"),
        (attention(1, 2, [6], counts=np.int32([1])), "seqlens_k needs more tokens than the cache has"),
    ],
    ids=["counts", "room"],
)
def test_lengths_that_do_not_fit(compiled, node, cause):
    assert cause in compiled(node.model).error(**node.inputs)


def test_a_cache_that_does_not_fit(refusal):
    assert "a sliding cache of 2 tokens cannot hold a window of 3" in refusal(
        attention(1, 2, [1], **SLIDING).model
    )
    floating = attention(1, 2, [1], **quantized(8, "PER_TENSOR") | {"cache": None})
    assert "the cache is f32, but must be i8" in refusal(floating.model)
