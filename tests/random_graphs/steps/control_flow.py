"""If, Loop, Scan and sequences. A body is built on the values of its first trip."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper

from tests.random_graphs.builder import I64, Builder, Tensor, least
from tests.random_graphs.oracle.estimate import BF16, UndecidedError, require
from tests.random_graphs.oracle.evaluator import scalar, taken
from tests.random_graphs.steps import elementwise, movement, products, reductions
from tests.random_graphs.steps.step import BOOL, Step, either_way


def changed(g: Builder, x: Tensor, keeps_shape: bool = True) -> Tensor:
    """A value of the same type and rank, from any step that happens to give one."""
    steps = [*elementwise.STEPS, *movement.STEPS, *reductions.STEPS, *products.STEPS, *STEPS]

    def build() -> Tensor:
        y = g.dice.choices(steps, [step.weight for step in steps])[0].build(g, x)
        is_alike = (y.dtype, y.rank) == (x.dtype, x.rank) and y.elements < 3000
        require(is_alike and (y.shape == x.shape or not keeps_shape), "the type has changed")
        return y

    for _ in range(10):
        if y := g.attempt(build):
            return y
    raise UndecidedError("no step suits")


def require_room(g: Builder, x: Tensor) -> None:
    require(g.depth < 2 and x.elements < 3000, "the oracle would take too long")


def finish_body(g: Builder, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> onnx.GraphProto:
    require(g.opset >= 16 or all(x.dtype != BF16 for x in [*inputs, *outputs]), "the opset lacks the type")
    # A body's outputs must be its own nodes' results, and distinct.
    results = [g.node("Identity", x).declaration() for x in outputs]
    return helper.make_graph(g.nodes, "body", [x.declaration() for x in inputs], results)


def condition_from(g: Builder, x: Tensor) -> Tensor:
    """From an input, a constant, a size or the data."""
    source = g.dice.pick("input", "input", "constant", "size", "data")
    if source == "input":
        return g.input(BOOL, [], lambda _, run: run == 0)
    if source == "constant":
        return g.constant(g.dice.chance(0.5), BOOL)
    if source == "size":
        return g.node("Greater", g.node("Size", x), g.constant(x.elements - 1))
    return g.node("Greater", g.node("ReduceSum", x, keepdims=0), g.constant(1, x.dtype))


def branch(g: Builder, x: Tensor) -> Tensor:
    require_room(g, x)
    bodies = {}
    passes_on = [g.dice.choice([x, *g.pool])] * g.dice.chance(0.3)
    for name in ("then_branch", "else_branch"):
        with g.body():
            y = x
            for _ in range(g.dice.randint(0, 2)):
                y = changed(g, y, keeps_shape=False)
            bodies[name] = finish_body(g, [], [y, *passes_on])
    return g.outputs_of(1 + len(passes_on), "If", condition_from(g, x), **bodies)[0]


def loop(g: Builder, x: Tensor) -> Tensor:
    """It carries x and perhaps a second value, with which x changes places. x may grow."""
    require_room(g, x)
    initial = [x, g.weight(x.dtype, x.shape)][: g.dice.randint(1, 2)]
    with g.body():
        trip, goes_on = (g.parameter("p", [scalar(value)] * 2) for value in (0, True))
        state = [g.parameter("p", each.runs) for each in initial]
        g.pool += [trip, *state]
        y = changed(g, state[0])
        scanned = [g.dice.pick(y, state[0], trip)] * g.dice.chance(0.5)
        if x.rank > 0 and len(state) == 1 and g.dice.chance(0.3):
            y = g.node("Concat", y, x, axis=g.dice.axis(x.rank))
        stops_itself = g.dice.chance(0.4)
        condition = g.node("Less", trip, g.constant(g.dice.randint(0, 2))) if stops_itself else goes_on
        body = finish_body(g, [trip, goes_on, *state], [condition, *state[1:], y, *scanned])
    limit = (
        g.weight(I64, [], lambda *_: g.dice.randint(0, 3)) if not stops_itself or g.dice.chance(0.5) else None
    )
    starts = g.weight(BOOL, [], lambda *_: g.dice.chance(0.9)) if stops_itself or g.dice.chance(0.5) else None
    return g.dice.choice(g.outputs_of(len(state) + len(scanned), "Loop", limit, starts, *initial, body=body))


def scan(g: Builder, x: Tensor) -> Tensor:
    require_room(g, x)
    axis = g.dice.axis(x.rank)
    require(
        least(x.shape[axis]) > 0 and all(run.value.shape[axis] < 8 for run in x.runs), "the length is unfit"
    )
    items = [taken(run, 0, axis) for run in x.runs]
    initial = g.weight(x.dtype, Tensor("", items).shape)
    with g.body():
        state, item = g.parameter("p", initial.runs), g.parameter("p", items)
        g.pool += [state, item]
        following = either_way(g, g.dice.pick("Add", "Max"), state, changed(g, item))
        body = finish_body(g, [state, item], [following, g.dice.pick(state, following)])
    settings = {
        "scan_input_axes": [axis],
        "scan_output_axes": g.dice.maybe([g.dice.axis(x.rank)]),
        "scan_input_directions": g.dice.maybe([1], 0.3),
        "scan_output_directions": g.dice.maybe([1], 0.3),
    }
    return g.dice.choice(g.outputs_of(2, "Scan", initial, x, body=body, num_scan_inputs=1, **settings))


def sequence(g: Builder, x: Tensor) -> Tensor:
    require_room(g, x)
    require(x.dtype.kind != "V", "a sequence cannot hold bfloat16")

    def position() -> Tensor:
        return g.weight(I64, [], lambda *_: g.dice.randint(-2, 1))

    if g.dice.chance(0.5):
        items = g.node("SplitToSequence", x, axis=g.dice.axis(x.rank), keepdims=g.dice.pick(0, 1))
    else:
        items = g.node("SequenceConstruct", x, changed(g, x))
    if g.dice.chance(0.5):
        items = g.node(
            "SequenceInsert",
            items,
            changed(g, g.node("SequenceAt", items, position())),
            g.dice.maybe(position()),
        )
    if g.dice.chance(0.3):
        items = g.node("SequenceErase", items, position())
    if g.dice.chance(0.1):
        return g.node("SequenceLength", items)
    if g.dice.chance(0.3):
        return g.node("SequenceAt", items, position())
    require(all(items.runs), "there is nothing to join")
    is_new = g.dice.pick(0, 1)
    axis = g.dice.axis(np.ndim(items.runs[0][0].value) + is_new)
    return g.node("ConcatFromSequence", items, axis=axis, new_axis=is_new)


STEPS = [Step(branch, 1.5), Step(loop, 1.5), Step(scan), Step(sequence)]
