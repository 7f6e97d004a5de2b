"""Makes a random valid graph from a seed."""

import numpy as np

from tests.random_graphs.builder import Builder, Tensor
from tests.random_graphs.case import Case, names_read
from tests.random_graphs.oracle.estimate import F64, FLOATS, Estimate, require
from tests.random_graphs.steps import (
    attention,
    control_flow,
    convolutions,
    elementwise,
    indexing,
    movement,
    products,
    quantized,
    ranks,
    reductions,
)

STEPS = [
    *attention.STEPS,
    *control_flow.STEPS,
    *convolutions.STEPS,
    *elementwise.STEPS,
    *indexing.STEPS,
    *movement.STEPS,
    *products.STEPS,
    *quantized.STEPS,
    *ranks.STEPS,
    *reductions.STEPS,
]
MOST_ELEMENTS = 30_000


def is_sharp(x: Estimate) -> bool:
    """Whether a wrong element would most likely fall outside its interval."""
    if x.is_exact:
        return True
    sizes = np.nan_to_num(abs(x.value.astype(F64)), posinf=0)
    share = 0.01 if x.dtype in FLOATS and x.dtype.itemsize > 2 else 0.1
    return bool(x.radius.mean() <= share * sizes.mean() + 1e-5)


def add_step(g: Builder) -> Tensor:
    """Mostly to the latest value, which makes the chains that fusion works on."""
    step = g.dice.choices(STEPS, [step.weight for step in STEPS])[0]
    if not g.pool or g.dice.chance(0.03):
        x = step.start(g)
        g.pool.append(x)
    else:
        x = g.pool[-1] if g.dice.chance(0.8) else g.dice.choice(g.pool)
    require(x.elements <= MOST_ELEMENTS or len(g.pool) == 1, "the operand is too large")
    # A sibling differs in a setting or not at all, so that it may or may not be merged.
    for _ in range(2 if g.dice.chance(0.06) else 1):
        y = step.build(g, x)
        require(y.elements <= MOST_ELEMENTS and y.rank <= 6, "the result is too large")
        require([is_sharp(run) for run in y.runs], "the result is too uncertain to test anything")
    return y


def generate(seed: int) -> Case:
    g = Builder(seed)
    length = g.dice.pick(1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24)
    with np.errstate(all="ignore"):
        while len(g.nodes) < length:
            if y := g.attempt(lambda: add_step(g)):
                g.pool.append(y)

    # An output in the middle of a pattern is one more user, for whom the value must be kept.
    read, share = names_read(g.nodes), g.dice.pick(0, 0, 0.1, 0.3)
    tensors = [name for node in g.nodes for name in node.output if isinstance(g.values[0][name], Estimate)]
    outputs = [name for name in tensors if name not in read or name in g.outputs or g.dice.chance(share)]
    return Case(g.opset, g.nodes, g.constants, g.inputs, outputs, g.feeds, g.values).pruned()
