"""Operators over time: recurrent layers, attention, loops and scans."""

import numpy as np
import onnx

from tests.random_nodes.draft import Data, Draft, Recipe
from tests.random_nodes.recipes.movement import replaced

GATES_AND_ACTIVATIONS = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}
PLAIN_ACTIVATIONS = ["Relu", "Tanh", "Sigmoid", "Softsign", "Softplus"]
WITH_ALPHA = ["LeakyRelu", "Elu"]
WITH_BOTH = ["HardSigmoid", "Affine", "ScaledTanh"]


def recurrent(d: Draft) -> list:
    gates, activations = GATES_AND_ACTIVATIONS[d.schema.operator]
    ways = 2 if d.get("direction") == "bidirectional" else 1
    length, batch, features, hidden = d.several(4, 1, 4)
    names = d.choices(PLAIN_ACTIVATIONS + WITH_ALPHA + WITH_BOTH, k=ways * activations) if d.chance() else []
    d.give(
        hidden_size=hidden,
        activations=names or None,
        activation_alpha=[d.pick(0.25, 0.5) for name in names if name not in PLAIN_ACTIVATIONS] or None,
        activation_beta=[d.pick(0.25, 0.5) for name in names if name in WITH_BOTH] or None,
    )
    state = Data([ways, batch, hidden], -1, 1)
    return [
        Data([length, batch, features], -1, 1),
        Data([ways, gates * hidden, features], -1, 1),
        Data([ways, gates * hidden, hidden], -0.5, 0.5),
        d.maybe(Data([ways, 2 * gates * hidden], -1, 1)),
        d.maybe(d.several(batch, 0, length)),
        d.maybe(state),
        d.maybe(state),
        d.maybe(Data([ways, 3 * hidden], -1, 1)),
    ]


def some_mask(d: Draft, shape: list[int], dtype: np.dtype) -> np.ndarray:
    """Some of its rows may hide every key."""
    mask = d.numbers(Data(shape), dtype)
    return mask if mask.dtype == bool else np.where(mask < 0, -np.inf, mask)


def attention(d: Draft) -> list:
    batch, shared, queries, keys, depth, width = d.several(6, 1, 4)
    heads, past = shared * d.pick(1, 1, 2), d.maybe(d.randint(0, 4), 0.4)
    is_split = d.chance()
    d.types["T2"] = d.types["T1"]
    d.types["U"] = d.pick(np.dtype(bool), d.types["T1"])
    d.output_count = d.pick(1, 3, 4) if past is None else d.pick(3, 4)
    d.give(q_num_heads=None if is_split else heads, kv_num_heads=None if is_split else shared)
    shapes = [(heads, queries, depth), (shared, keys, depth), (shared, keys, width)]
    operands = [
        Data([batch, h, n, size] if is_split else [batch, n, h * size], -1, 1) for h, n, size in shapes
    ]
    mask = some_mask(d, [*d.broadcast_from([batch, heads]), queries, keys + (past or 0)], d.types["U"])
    if past is None:
        return [*operands, d.maybe(mask), None, None, d.maybe(d.several(batch, 0, keys), 0.4)]
    return [*operands, d.maybe(mask), *(Data([batch, shared, past, size], -1, 1) for size in (depth, width))]


def multi_head_attention(d: Draft) -> list:
    batch, heads, queries, keys, depth = d.several(5, 1, 4)
    keys = queries if d.get("unidirectional") else keys
    past = d.maybe(d.randint(1, 4), 0.4)
    total = keys + (past or 0)
    d.give(num_heads=heads)
    d.output_count = 3 if past else 1
    flags = np.reshape(d.several(batch * total, 0, 1), [batch, total]) | (np.arange(total) == 0)
    return [
        *(Data([batch, length, heads * depth], -1, 1) for length in (queries, keys, keys)),
        d.maybe(Data([3 * heads * depth], -1, 1)),
        d.maybe(d.pick(flags, d.several(batch, 1, total))),
        d.maybe(Data([d.pick(1, batch), d.pick(1, heads), queries, total])),
        *[past and Data([batch, heads, past, depth], -1, 1)] * 2,
    ]


def projected_attention(d: Draft) -> list:
    batch, heads, length, features = d.several(4, 1, 4)
    widths = d.maybe([2 * heads, 2 * heads, 3 * heads])
    total = sum(widths or [9 * heads])
    d.output_count = 1
    d.give(num_heads=heads, qkv_hidden_sizes=widths, rotary_embedding_dim=d.maybe(32, 0.2))
    d.give(do_rotary=d.maybe(0), past_present_share_buffer=d.maybe(0))
    d.give(attention_bias=d.maybe(Data([batch, heads, length, length])))
    mask = d.pick(None, d.several(batch, 1, length), np.ones([batch, length, length]).cumsum(2) < 3)
    return [Data([batch, length, features], -1, 1), Data([features, total], -1, 1), Data([total]), mask]


def group_query_attention(d: Draft) -> list:
    shared, count, past = d.randint(1, 2), d.randint(1, 4), d.randint(0, 4)
    heads, depth, total = shared * d.randint(1, 2), 16, count + past
    d.output_count = 3
    d.types["T_CACHE"] = d.types["T"]
    d.give(
        num_heads=heads, kv_num_heads=shared, local_window_size=d.maybe(d.pick(-1, 1, 3)), causal=d.maybe(1)
    )
    d.give(**{name: d.maybe(1e-6) for name in ("q_norm_epsilon", "k_norm_epsilon", "qk_norm_epsilon")})
    d.give(**{name: d.maybe("NONE") for name in ("k_quant_type", "v_quant_type")})
    d.give(**{name: d.maybe(0) for name in ("qk_output", "sliding_window_cache", "kv_cache_bit_width")})
    angles = Data([total, depth // 2], -1, 1) if d.get("do_rotary") or d.chance(0.3) else None
    d.give(cos_cache=angles, sin_cache=angles, head_sink=d.maybe(Data([heads]), 0.3))
    d.give(attention_bias=d.maybe(some_mask(d, [1, d.pick(1, heads), count, total], d.types["T"]), 0.3))
    operands = [Data([1, count, each * depth], -1, 1) for each in (heads, shared, shared)]
    return [*operands, *[Data([1, shared, past, depth], -1, 1)] * 2, [total - 1], total]


def rotary(d: Draft) -> list:
    batch, heads, length, pairs = d.several(4, 1, 4)
    turned = d.maybe(d.randint(1, pairs), 0.4)
    is_split = d.chance()
    d.give(num_heads=d.maybe(heads) if is_split else heads, rotary_embedding_dim=turned and 2 * turned)
    x = Data([batch, heads, length, 2 * pairs] if is_split else [batch, length, heads * 2 * pairs])
    positions = np.reshape(d.several(batch * length, 0, 8), [batch, length])
    table = Data([9, turned or pairs], -1, 1)
    if d.schema.domain:
        return [x, d.pick(positions, [2]), table, table]
    return d.pick([x, table, table, positions], [x, *[Data([batch, length, turned or pairs], -1, 1)] * 2])


def loop(d: Draft) -> list:
    d.types["V"] = np.dtype(np.float32)
    d.output_count = 2
    body = f"""body (int64 trip, bool goes, float[2] x) => (bool goes_on, float[2] y, float[2] z) {{
        last = Constant <value = int64 {{{d.randint(0, 4)}}}> ()
        goes_on = Less(trip, last)
        y = Add(x, x)
        z = Neg(x)
    }}"""
    d.give(body=onnx.parser.parse_graph(body))
    return [d.maybe(d.randint(1, 4)), d.maybe(True), Data([2])]


def scan(d: Draft) -> list:
    d.types["V"] = np.dtype(np.float32)
    d.output_count = d.pick(1, 2)
    scanned, length, axis = d.output_count - 1, d.randint(1, 4), d.axis(2)
    results = ", float[2] z" * scanned
    body = f"body (float[2] sum, float[2] x) => (float[2] y{results}) {{ y = Add(sum, x) z = Mul(sum, x) }}"
    d.give(
        body=onnx.parser.parse_graph(body),
        num_scan_inputs=1,
        directions=d.maybe([d.pick(0, 1)]),
        scan_input_axes=d.maybe([axis]),
        scan_input_directions=d.maybe([d.pick(0, 1)]),
        scan_output_axes=d.maybe([d.axis(2)] * scanned),
        scan_output_directions=d.maybe([d.pick(0, 1)] * scanned),
    )
    if d.opset < 9:
        return [d.maybe(d.several(3, 1, length)), Data([3, 2]), Data([3, length, 2])]
    return [Data([2]), Data(replaced([2, 2], d.get("scan_input_axes", [0])[0], length))]


RECIPES: dict[str, Recipe] = {
    **dict.fromkeys(GATES_AND_ACTIVATIONS, recurrent),
    "Attention": attention,
    "Loop": loop,
    "RotaryEmbedding": rotary,
    "Scan": scan,
    "com.microsoft.Attention": projected_attention,
    "com.microsoft.GroupQueryAttention": group_query_attention,
    "com.microsoft.MultiHeadAttention": multi_head_attention,
    "com.microsoft.RotaryEmbedding": rotary,
}
