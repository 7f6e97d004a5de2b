"""Matrix products, Einsum and attention."""

from functools import partial

import numpy as np

from models.sweep.builder import Builder, Recipe, Shape, Type, image, on_inputs

matmul = partial(on_inputs, "MatMul")


def by_weights(rows: int, depth: int, columns: int, dtype: Type = np.float32) -> Recipe:
    return lambda graph: graph.node(
        "MatMul", graph.input(f"M={rows}", depth, dtype=dtype), graph.weights(depth, columns, dtype=dtype)
    )


def integer_matmul(graph: Builder) -> str:
    left = graph.integers("M=512", 512, dtype=np.uint8)
    return graph.node("MatMulInteger", left, graph.integers(512, 512, dtype=np.int8, low=-60, high=60))


def einsum(equation: str, *shapes: Shape) -> Recipe:
    return on_inputs("Einsum", *shapes, equation=equation)


def attention(heads: int, length: int, width: int, *, masked: bool = False) -> Recipe:
    def build(graph: Builder) -> str:
        queries, keys, values = (graph.input("B=1", heads, f"S={length}", width) for _ in range(3))
        scores = graph.node("MatMul", queries, graph.node("Transpose", keys, perm=[0, 1, 3, 2]))
        scores = graph.node("Mul", scores, graph.floats(width**-0.5))
        if masked:
            scores = graph.node("Add", scores, graph.input(1, 1, f"S={length}", f"S={length}"))
        return graph.node("MatMul", graph.node("Softmax", scores, axis=-1), values)

    return build


def attention_operator(graph: Builder) -> str:
    graph.opset = 23
    return graph.node("Attention", *(graph.input("B=1", 4, "S=4096", 128) for _ in range(3)), is_causal=1)


def attention_of_one_token(graph: Builder) -> str:
    query = graph.input("B=1", 16, "Q=1", 64)
    keys = graph.node("Transpose", graph.input("B=1", 16, "S=4096", 64), perm=[0, 1, 3, 2])
    shares = graph.node("Softmax", graph.node("MatMul", query, keys))
    return graph.node("MatMul", shares, graph.input("B=1", 16, "S=4096", 64))


CASES: dict[str, Recipe] = {
    "matmul_2048": matmul(["M=2048", "K=2048"], ["K=2048", "N=2048"]),
    "matmul_512": matmul(["M=512", "K=512"], ["K=512", "N=512"]),
    "matmul_hugeK_64x65536x64": matmul(["M=64", "K=65536"], ["K=65536", "N=64"]),
    "matmul_M1_4096x4096": matmul(["M=1", "K=4096"], ["K=4096", "N=4096"]),
    "matmul_M1_fixedKN": matmul(["M=1", 4000], [4000, 4000]),
    "matmul_M8_4096x4096": matmul(["M=8", "K=4096"], ["K=4096", "N=4096"]),
    "matmul_N1_4096x4096": matmul(["M=4096", "K=4096"], ["K=4096", 1]),
    "matmul_dot_4M": matmul(["K=4000000"], ["K=4000000"]),
    "matmul_points_500kx3x3": matmul(["M=500000", 3], [3, 3]),
    "matmul_batched_64x128x64x128": matmul(["B=64", "M=128", 64], ["B=64", 64, "N=128"]),
    "matmul_batched_50000x4x4x4": matmul(["B=50000", 4, 4], ["B=50000", 4, 4]),
    **{
        f"matmul_512_{dtype.__name__}": matmul(["M=512", 512], [512, 512], dtype=dtype)
        for dtype in (np.float16, np.float64, np.int32, np.int64)
    },
    "matmul_const_K11008": by_weights(256, 11008, 1024),
    "matmul_const_M1": by_weights(1, 4096, 4096),
    "matmul_const_M4": by_weights(4, 4096, 4096),
    "matmul_const_M16": by_weights(16, 4096, 4096),
    "matmul_const_M4_768x3072": by_weights(4, 768, 3072),
    "matmul_const_M16_768x3072": by_weights(16, 768, 3072),
    "matmul_const_float16_M1": by_weights(1, 2048, 4096, np.float16),
    "gemm_transA_1024": on_inputs("Gemm", ["K=1024", "M=1024"], ["K=1024", "N=1024"], transA=1),
    "matmulinteger_512_inputs": integer_matmul,
    "einsum_bhid_bhjd": einsum("bhid,bhjd->bhij", ["B=1", 8, "S=512", 64], ["B=1", 8, "S=512", 64]),
    "einsum_bqc_bchw": einsum("bqc,bchw->bqhw", ["N=1", 100, 256], image(256, 128)),
    "einsum_three": einsum("bn,anm,bm->ba", ["B=128", 128], [64, 128, 128], ["B=128", 128]),
    "einsum_rowdot": einsum("nc,nc->n", ["B=10000", 256], ["B=10000", 256]),
    "attention_2048": attention(8, 2048, 64),
    "attention_4096": attention(4, 4096, 64),
    "attention_4096_d512": attention(1, 4096, 512),
    "attention_2048_mask": attention(8, 2048, 64, masked=True),
    "attention_op_4096_causal": attention_operator,
    "attention_decode_4096": attention_of_one_token,
}
