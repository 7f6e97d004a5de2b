"""Matrix products, and the layers that are made of them."""

from tests.random_graphs.builder import I64, Builder, Shape, Size, Tensor, fixed, least, size_of, volume
from tests.random_graphs.oracle.estimate import F32, FLOATS, DType, require
from tests.random_graphs.steps.step import (
    Step,
    either_way,
    float_type,
    narrower_shape,
    require_floats,
    rows,
    uniform,
)


def weights(g: Builder, dtype: DType, shape: Shape, terms: Size) -> Tensor:
    """Scaled so that sums of this many products stay about as large as the input."""
    return g.weight(dtype, shape, g.random_elements(dtype, max(least(terms), 1) ** -0.5))


def dense(g: Builder, x: Tensor, columns: Size) -> Tensor:
    product = g.node("MatMul", x, weights(g, x.dtype, [x.shape[-1], columns], x.shape[-1]))
    return either_way(g, "Add", product, g.weight(x.dtype, [columns])) if g.dice.chance(0.6) else product


def matmul(g: Builder, x: Tensor) -> Tensor:
    require(x.rank > 0, "a scalar is no matrix")
    batch = narrower_shape(g, x.shape[:-2]) if g.dice.chance(0.4) else []
    if g.dice.chance(0.1):
        batch = [g.size(0, 3), *x.shape[:-2]]
    if g.dice.chance(0.2):
        depth = x.shape[max(x.rank - 2, 0)]
        shape = [*batch, g.size(0, 20), depth] if g.dice.chance(0.9) else [depth]
        return g.node("MatMul", weights(g, x.dtype, shape, depth), x)
    if x.rank >= 2 and g.dice.chance(0.1):
        return g.node("MatMul", x, g.node("Transpose", x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2]))
    shape = [*batch, x.shape[-1], g.size(0, 70)] if g.dice.chance(0.9) else [x.shape[-1]]
    return g.node("MatMul", x, weights(g, x.dtype, shape, x.shape[-1]))


def scaled_and_shifted(g: Builder, x: Tensor, channels: int = -1) -> Tensor:
    """Constants along the channels can move into the weights before. Those along another axis cannot."""
    for _ in range(g.dice.randint(1, 3)):
        axis = channels % x.rank if g.dice.chance(0.8) else g.dice.randrange(x.rank)
        shape = g.dice.choices(
            [[x.shape[axis], *[1] * (x.rank - 1 - axis)], [], [1] * (x.rank + 1)], [8, 2, 1]
        )[0]
        x = either_way(g, g.dice.pick("Mul", "Mul", "Add", "Add", "Sub"), x, g.weight(x.dtype, shape))
    return x


def scaled_product(g: Builder, x: Tensor) -> Tensor:
    require_floats(x, 1)
    return scaled_and_shifted(g, dense(g, x, g.dice.extent(1, 40)))


def gemm(g: Builder, x: Tensor) -> Tensor:
    require(x.rank == 2 and x.dtype in FLOATS, "the step needs a matrix of floats")
    turns_left, turns_right = g.dice.pick(0, 0, 1), g.dice.pick(0, 1)
    height, depth = x.shape[::-1] if turns_left else x.shape
    width = g.size(0, 50)
    right = weights(g, x.dtype, [width, depth] if turns_right else [depth, width], depth)
    bias = g.dice.maybe(g.weight(x.dtype, narrower_shape(g, [height, width])), 0.7)
    factors = {"alpha": g.dice.maybe(0.5, 0.3), "beta": g.dice.pick(None, None, 0.0, 2.0)}
    return g.node("Gemm", x, right, bias, transA=turns_left, transB=turns_right, **factors)


def einsum(g: Builder, x: Tensor) -> Tensor:
    require(x.rank > 0 and x.dtype in FLOATS, "the step needs floats")
    own = list("abcdef"[: x.rank])
    sizes = dict(zip(own, x.shape, strict=True)) | {"z": g.size(0, 9)}
    other = g.dice.sample(list(sizes), g.dice.randint(1, min(len(sizes), 3)))
    letters = sorted({*own, *other})
    kept = g.dice.sample(letters, g.dice.randint(max(len(letters) - 2, 0), len(letters)))
    summed = volume([sizes[letter] for letter in letters if letter not in kept])
    right = weights(g, x.dtype, [sizes[letter] for letter in other], summed)
    return g.node("Einsum", x, right, equation=f"{''.join(own)},{''.join(other)}->{''.join(kept)}")


def recurrent(g: Builder, x: Tensor) -> Tensor:
    """Forwards and with the usual activations, which is all that the reference has."""
    require(x.rank == 3 and x.dtype == F32 and x.elements < 2000, "the step needs a short sequence")
    kind, gates = g.dice.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    hidden = g.dice.extent(1, 17)
    operands = [weights(g, F32, [1, gates * hidden, n], n) for n in (fixed(x.shape[2]), hidden)]
    bias = g.dice.maybe(g.weight(F32, [1, 2 * gates * hidden]))
    initial = g.dice.maybe(g.weight(F32, [1, x.shape[1], hidden]))
    resets_late = g.dice.maybe(1) if kind == "GRU" else None
    results = g.outputs_of(
        2, kind, x, *operands, bias, None, initial, hidden_size=hidden, linear_before_reset=resets_late
    )
    return g.dice.choice(results)


def rotary_embedding(g: Builder, x: Tensor) -> Tensor:
    require(x.rank == 4 and x.dtype in FLOATS and fixed(x.shape[3]) % 2 == 0, "the step needs heads")
    tables = [g.weight(x.dtype, [20, fixed(x.shape[3]) // 2], uniform(g, -1, 1)) for _ in range(2)]
    positions = g.weight(I64, [x.shape[0], x.shape[2]], uniform(g, 0, 20))
    return g.node("RotaryEmbedding", x, *tables, positions, interleaved=g.dice.maybe(1))


def matrix(g: Builder) -> Tensor:
    """Now and then large enough for several tasks and blocks of the cache."""
    most = g.dice.pick(40, 40, 40, 200)
    return g.input(float_type(g), [g.size(0, most), g.size(0, most)])


def sequences(g: Builder) -> Tensor:
    return g.input(F32, [g.size(1, 6), g.size(1, 4), g.dice.extent(1, 17)])


def heads(g: Builder) -> Tensor:
    shape = [
        g.size(1, 2),
        g.dice.pick(1, 2, 4),
        g.size(1, 20),
        size_of(lambda n: 2 * n, g.dice.extent(1, 16)),
    ]
    return g.input(float_type(g), shape)


STEPS = [
    Step(matmul, 6, rows),
    Step(matmul, 1),
    Step(scaled_product, 2, rows),
    Step(gemm, 2.5, matrix),
    Step(einsum, 1.5),
    Step(recurrent, 0.7, sequences),
    Step(rotary_embedding, 0.7, heads),
]
