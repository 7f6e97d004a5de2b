"""GroupQueryAttention against float64 arithmetic, and against ONNX Runtime, which defines it."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

HEADS, SHARED, SIZE = 6, 2, 32
RANDOM = np.random.default_rng(0)
ANGLES = RANDOM.uniform(0, 6, (64, SIZE // 2))
SINKS = RANDOM.standard_normal(HEADS)


def make_model(packed=False, pairs=0, bias=False, sink=False, **attributes):
    def tensor(name, *shape, dtype=TensorProto.FLOAT):
        return helper.make_tensor_value_info(name, dtype, shape)

    widths = {"q": HEADS + 2 * SHARED} if packed else {"q": HEADS, "k": SHARED, "v": SHARED}
    inputs = [tensor(name, "batch", "count", heads * SIZE) for name, heads in widths.items()]
    inputs += [tensor(name, "batch", SHARED, "room", SIZE) for name in ("past_k", "past_v")]
    inputs += [tensor("lasts", "batch", dtype=TensorProto.INT32), tensor("total", dtype=TensorProto.INT32)]
    inputs += [tensor("bias", "batch", 1, "count", "length")] if bias else []
    constants = {"cos": np.cos(ANGLES[:, :pairs]), "sin": np.sin(ANGLES[:, :pairs])} if pairs else {}
    constants |= {"sink": SINKS} if sink else {}
    present = {each.name for each in inputs} | set(constants)
    names = ["q", "k", "v", "past_k", "past_v", "lasts", "total", "cos", "sin", "", "bias", "sink"]
    node = helper.make_node(
        "GroupQueryAttention",
        [name if name in present else "" for name in names],
        ["y", "present_k", "present_v"],
        domain="com.microsoft",
        num_heads=HEADS,
        kv_num_heads=SHARED,
        do_rotary=int(pairs > 0),
        **attributes,
    )
    graph = helper.make_graph(
        [node],
        "test",
        inputs,
        [helper.make_empty_tensor_value_info(name) for name in node.output],
        [numpy_helper.from_array(array.astype(np.float32), name) for name, array in constants.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def make_inputs(model, count, room, lengths, total):
    """`lengths` counts each sequence's tokens, the new ones included. Spare room holds NaN."""
    random = np.random.default_rng(1)
    sizes = {"batch": len(lengths), "count": count, "room": room, "length": total}
    inputs = {}
    for each in model.graph.input:
        shape = [sizes.get(size.dim_param, size.dim_value) for size in each.type.tensor_type.shape.dim]
        inputs[each.name] = random.standard_normal(shape, np.float32)
    for name in ("past_k", "past_v"):
        inputs[name][:, :, total - count :] = np.nan
    return inputs | {"lasts": np.array(lengths, np.int32) - 1, "total": np.array(total, np.int32)}


def rotate(heads, start, pairs, is_interleaved):
    first, second = (
        (slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2))
        if is_interleaved
        else (slice(pairs), slice(pairs, 2 * pairs))
    )
    turned = (heads[..., first] + 1j * heads[..., second]) * np.exp(
        1j * ANGLES[start : start + heads.shape[1], :pairs]
    )
    heads[..., first], heads[..., second] = turned.real, turned.imag


def attend(inputs, index, options):
    """One sequence's output, keys and values, without padding."""
    joined = np.concatenate([inputs[name][index] for name in "qkv" if name in inputs], 1, dtype=np.float64)
    length = inputs["lasts"][index] + 1
    count = min(len(joined), length)
    start = length - count
    heads = joined[:count].reshape(count, -1, SIZE).swapaxes(0, 1)
    rotate(heads[:-SHARED], start, options.get("pairs", 0), options.get("rotary_interleaved"))
    query, *new = np.split(heads, [HEADS, HEADS + SHARED])
    key, value = (
        np.concatenate([inputs[name][index, :, :start], part], 1)
        for name, part in zip(("past_k", "past_v"), new, strict=True)
    )

    scores = query @ key.repeat(HEADS // SHARED, 0).swapaxes(1, 2) * options.get("scale", SIZE**-0.5)
    if cap := options.get("softcap"):
        scores = np.tanh(scores / cap) * cap
    if "bias" in inputs:
        scores += inputs["bias"][index, :, :count, :length]
    age = np.arange(start, length)[:, None] - np.arange(length)
    weights = (
        np.exp(scores)
        * ((age >= 0) | (options.get("causal") == 0))
        * (age < options.get("local_window_size", length))
    )
    sinks = np.exp(SINKS)[:, None, None] if options.get("sink") else options.get("smooth_softmax", 0)
    mixed = weights / (weights.sum(2, keepdims=True) + sinks) @ value.repeat(HEADS // SHARED, 0)
    return mixed.swapaxes(0, 1).reshape(count, -1), key, value


@pytest.mark.parametrize(
    "options",
    [
        {"pairs": 16},
        {"packed": True, "pairs": 8, "rotary_interleaved": 1, "local_window_size": 5, "scale": 0.3},
        {"bias": True, "softcap": 2.0, "causal": 0},
        {"sink": True},
    ],
    ids=str,
)
def test_prompts_and_steps(compiled, options):
    model = make_model(**options)
    run = compiled(model)
    peer = onnxruntime.InferenceSession(model.SerializeToString())
    for count, room, lengths, total in [
        (19, 0, [19, 7], 19),  # A prompt, padded on the right.
        (1, 20, [21, 8], 21),  # The step after it.
        (1, 40, [3, 18], 18),  # The same in a buffer with room to spare.
        (3, 9, [12], 12),
        (11, 30, [20], 20),
    ]:
        inputs = make_inputs(model, count, room, lengths, total)
        ours, theirs = run(**inputs), peer.run(None, inputs)
        assert [each.shape for each in ours] == [each.shape for each in theirs]
        for index in range(len(lengths)):
            for position, expected in enumerate(attend(inputs, index, options)):
                for outputs in (ours, theirs):
                    np.testing.assert_allclose(
                        outputs[position][index][..., : expected.shape[-2], :], expected, atol=2e-5
                    )


def test_lengths_that_do_not_fit(compiled):
    model = make_model(pairs=16)
    run = compiled(model)
    for arguments, message in [
        ((1, 4, [6], 5), "seqlens_k must be less than the total length"),
        ((1, 4, [0], 5), "seqlens_k must be less than the total length, and not negative"),
        ((1, 4, [6], 6), "the total length needs 5 tokens from the cache, which has 4"),
        ((3, 4, [2], 2), "the total length is 2, but there are 3 new tokens"),
        ((1, 64, [65], 65), "an index is out of range for an axis of extent 64"),
    ]:
        assert message in run.error(**make_inputs(model, *arguments))
