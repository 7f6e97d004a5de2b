"""Reductions, normalisations, products and transforms."""

from tests.random_nodes.draft import Data, Draft, Recipe, positive
from tests.random_nodes.recipes.movement import some_axis

REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]
EQUATIONS = [
    *("ij,jk->ik", "ij,kj", "bij,bjk->bki", "ii->i", "ii", "ij->", "ijk->kj", "i,j", "i,i", "ij,ij->i"),
    *(
        "...ij,...jk->...ik",
        "...i,...i",
        "ij,jk,kl->il",
        "Ba,aC",
        " i j -> j i ",
        "bhid,bhjd->bhij",
        "iij->ji",
    ),
]


def reduce(d: Draft) -> list:
    shape = d.shape()
    d.give(axes=d.maybe(d.axes(len(shape), 0), 0.8))
    if d.schema.operator == "ReduceLogSum":
        return [positive(shape)]
    if d.schema.operator == "ReduceProd":
        return [Data(shape, -1.3, 1.3)]
    is_large = d.schema.operator in ("ReduceMean", "ReduceL2") and d.dtype(0).kind != "f" and d.chance()
    return [Data(shape, 0, 2**30) if is_large else Data(shape)]


def along_axis(d: Draft) -> list:
    shape = d.shape(1)
    d.give(axis=d.maybe(d.axis(len(shape)), 0.8 if len(shape) > 1 else 1))
    return [Data(shape)]


def cumulative(d: Draft) -> list:
    shape = d.shape(1)
    return [Data(shape, -1.3, 1.3), d.axis(len(shape))]


def batch_normalization(d: Draft) -> list:
    shape = d.shape(2, least=1)
    d.give(spatial=d.maybe(d.pick(0, 1)))
    d.output_count = 3 if d.get("training_mode") else 1
    each = shape[1:2] if d.get("spatial", 1) else shape[1:]
    return [Data(shape), Data(each), Data(each), Data(each), positive(each)]


def instance_normalization(d: Draft) -> list:
    shape = d.shape(3, 5, least=1)
    return [Data(shape), Data(shape[1:2]), Data(shape[1:2])]


def group_normalization(d: Draft) -> list:
    shape, groups = d.shape(3, least=1), d.randint(1, 3)
    shape[1] *= groups
    d.give(num_groups=groups)
    return [Data(shape), *[Data([groups if d.opset < 21 else shape[1]])] * 2]


def layer_normalization(d: Draft) -> list:
    shape = d.shape(1, least=1)
    row = shape[some_axis(d, len(shape), -1) :]
    return [Data(shape), Data(d.pick(row, d.broadcast_from(row))), d.maybe(Data(row))]


def skip_layer_normalization(d: Draft) -> list:
    shape = d.shape(3, 3, least=1)
    d.output_count = 1
    row = Data(shape[-1:])
    return [Data(shape), Data(d.pick(shape, shape[1:])), row, d.maybe(row), d.maybe(row)]


def mean_variance_normalization(d: Draft) -> list:
    d.give(axes=d.maybe(d.axes(4)))
    return [Data(d.several(4, 3, 5))]


def loss(d: Draft) -> list:
    batch, classes, *rest = d.shape(2, least=1)
    labels = d.indices([batch, *rest], classes) % classes
    if d.get("ignore_index") == -1:
        labels[labels == 1] = -1
    return [Data([batch, classes, *rest]), labels, d.maybe(positive([classes]))]


def matrices(d: Draft) -> list[list[int]]:
    batch, (rows, depth, columns) = d.shape(0, 2), d.shape(3, 3)
    left = [*d.broadcast_from(batch), rows, depth] if d.chance(0.85) else [depth]
    return [left, [*d.broadcast_from(batch), depth, columns] if d.chance(0.85) else [depth]]


def gemm_shapes(d: Draft) -> list[list[int]]:
    rows, depth, columns = d.shape(3, 3)
    left, right = [rows, depth], [depth, columns]
    return [
        left[::-1] if d.get("transA") else left,
        right[::-1] if d.get("transB") else right,
        d.broadcast_from([rows, columns]),
    ]


def gemm(d: Draft) -> list:
    left, right, addend = map(Data, gemm_shapes(d))
    return [left, right, addend if d.opset < 11 else d.maybe(addend)]


def fused_matmul(d: Draft) -> list:
    batch, operands = d.shape(1, 2, least=1), []
    for (rows, columns), flag in zip(gemm_shapes(d), ["transBatchA", "transBatchB"], strict=False):
        d.give(**{flag: d.maybe(d.pick(0, 1))})
        operands.append(Data([rows, *batch, columns] if d.get(flag) else [*batch, rows, columns]))
    return operands


def einsum(d: Draft) -> list:
    equation = d.choice(EQUATIONS)
    d.give(equation=equation)
    terms = equation.split("->")[0].replace(" ", "").replace("...", "xy"[: d.randint(0, 2)]).split(",")
    extents = {letter: d.randint(1, 5) for letter in "".join(terms)}
    return [Data([extents[letter] for letter in term]) for term in terms]


def determinant(d: Draft) -> list:
    return [Data(d.shape(0, 2) + [d.randint(1, 4)] * 2, -1, 1)]


def fourier(d: Draft) -> list:
    shape = d.shape(2, 3, least=1)
    axis = d.randrange(1, len(shape))
    d.give(axis=d.maybe(d.pick(axis, axis - len(shape) - 1)), dft_length=d.maybe(d.randint(1, 9), 0.4))
    parts = (2 if d.get("inverse") else 1) if d.get("onesided") else d.pick(1, 2)
    return [Data([*shape, parts], is_static=True)]


def short_fourier(d: Draft) -> list:
    length = d.randint(2, 9)
    signal = Data(
        [d.randint(1, 2), d.randint(9, 30), 1 if d.get("onesided", 1) else d.pick(1, 2)], is_static=True
    )
    window = d.maybe(Data([length]))
    return [signal, d.randint(1, 5), window, d.maybe(length) if window else length]


def mel_weights(d: Draft) -> list:
    return [d.randint(1, 8), d.pick(16, 31, 64), 8192, d.pick(0, 100), d.pick(3000, 4000)]


RECIPES: dict[str, Recipe] = {
    **{f"Reduce{name}": reduce for name in REDUCTIONS},
    **dict.fromkeys(["ArgMax", "ArgMin", "Hardmax", "LogSoftmax", "LpNormalization", "Softmax"], along_axis),
    **dict.fromkeys(["CumProd", "CumSum"], cumulative),
    **dict.fromkeys(["LayerNormalization", "RMSNormalization"], layer_normalization),
    **dict.fromkeys(["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"], loss),
    "BatchNormalization": batch_normalization,
    "DFT": fourier,
    "Det": determinant,
    "Einsum": einsum,
    "Gemm": gemm,
    "GroupNormalization": group_normalization,
    "InstanceNormalization": instance_normalization,
    "LRN": lambda d: [Data(d.shape(4, 4, least=1))],
    "MatMul": lambda d: [Data(shape) for shape in matrices(d)],
    "MeanVarianceNormalization": mean_variance_normalization,
    "MelWeightMatrix": mel_weights,
    "STFT": short_fourier,
    "com.microsoft.FusedMatMul": fused_matmul,
    "com.microsoft.SkipLayerNormalization": skip_layer_normalization,
    "com.microsoft.SkipSimplifiedLayerNormalization": skip_layer_normalization,
}
