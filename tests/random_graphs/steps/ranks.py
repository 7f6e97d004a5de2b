"""Values whose rank only a run can tell.

One whose rank is the same in both runs goes on to any step, which Ingot compiles for its other ranks too.
"""

from collections.abc import Callable, Sequence

import onnx
from onnx import helper

from tests.random_graphs.builder import I64, RUNS, Builder, Tensor
from tests.random_graphs.oracle.estimate import BF16, require
from tests.random_graphs.oracle.evaluator import scalar
from tests.random_graphs.steps.control_flow import changed, condition_from, require_room
from tests.random_graphs.steps.step import Step, any_type, either_way

Change = Callable[[Builder, Tensor], Tensor]


def with_ones(g: Builder) -> Tensor:
    sizes = [g.dice.pick(1, 3, (1, 2), (4, 1), (2, 5)) for _ in range(g.dice.randint(1, 4))]
    return g.input(any_type(g), sizes)


def body_of(g: Builder, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> onnx.GraphProto:
    """It declares no ranks."""
    require(all(x.dtype != BF16 for x in [*inputs, *outputs]), "the opset may lack the type")

    def declare(x: Tensor) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(x.name, helper.np_dtype_to_tensor_dtype(x.dtype), None)

    results = [declare(g.node("Identity", x)) for x in outputs]
    return helper.make_graph(g.nodes, "body", [declare(x) for x in inputs], results)


def either(g: Builder, condition: Tensor, x: Tensor, then: Change, otherwise: Change) -> Tensor:
    bodies = {}
    for name, change in (("then_branch", then), ("else_branch", otherwise)):
        with g.body():
            bodies[name] = body_of(g, [], [change(g, x)])
    return g.node("If", condition, **bodies)


def unsqueezed(g: Builder, x: Tensor) -> Tensor:
    return g.node("Unsqueeze", x, axes=[g.dice.pick(0, -1)])


def flattened(g: Builder, x: Tensor) -> Tensor:
    return g.node("Reshape", x, g.constant([-1]))


def of_the_same_rank(g: Builder, x: Tensor) -> Tensor:
    with g.open_ranks(is_allowed=False):
        return changed(g, x)


def placeholder(g: Builder, x: Tensor) -> Tensor:
    return g.constant(g.dice.pick([], 1), x.dtype)


def blind_to_rank(g: Builder, x: Tensor) -> Tensor:
    operator = g.dice.pick("Identity", "Transpose", "Abs", "Add", "Unsqueeze", "Squeeze", "Expand")
    if operator == "Add":
        return either_way(g, "Add", x, g.dice.pick(x, g.weight(x.dtype, [])))
    if operator == "Expand":
        return g.node("Expand", x, g.node("Shape", x))
    return unsqueezed(g, x) if operator == "Unsqueeze" else g.node(operator, x)


def squeeze_as_pytorch_does(g: Builder, x: Tensor) -> Tensor:
    axis = g.dice.axis(x.rank) % x.rank
    require(x.shape[axis] == 1 or not isinstance(x.shape[axis], int), "ONNX's checker would refuse it")
    is_one = g.node("Equal", g.node("Gather", g.node("Shape", x), g.constant([axis])), g.constant([1]))
    with g.body():
        # The oracle must not evaluate this where the size is not 1.
        y = g.parameter("squeezed", x.runs)
        axes = [g.constant([axis]).name] if g.opset >= 13 else []
        g.nodes.append(helper.make_node("Squeeze", [x.name, *axes], [y.name], axes=None if axes else [axis]))
        then_branch = body_of(g, [], [y])
    with g.body():
        else_branch = body_of(g, [], [x])
    return g.node("If", is_one, then_branch=then_branch, else_branch=else_branch)


def squeeze_all(g: Builder, x: Tensor) -> Tensor:
    return g.node("Squeeze", x)


def branches_of_two_ranks(g: Builder, x: Tensor) -> Tensor:
    changes = g.dice.sample([of_the_same_rank, unsqueezed, flattened, placeholder, squeeze_all], 2)
    return either(g, condition_from(g, x), x, *changes)


def reshape_to_any_length(g: Builder, x: Tensor) -> Tensor:
    shapes = [g.dice.pick([-1], [1, -1], [-1, 1, 1], list(run.value.shape)) for run in x.runs]
    require(all(run.value.size > 0 for run in x.runs), "the -1 would be undefined")
    lengths = (len(shapes[0]), len(shapes[1]))
    shape = g.input(I64, [lengths], lambda _, run: shapes[run])
    return g.node("Reshape", x, shape)


def loop_from_a_placeholder(g: Builder, x: Tensor) -> Tensor:
    start = g.weight(x.dtype, [])
    with g.body():
        trip, goes_on = (g.parameter("p", [scalar(value)] * 2) for value in (0, True))
        state = g.parameter("p", start.runs)
        following = either_way(g, g.dice.pick("Add", "Max"), state, x)
        scanned = [squeeze_all(g, x)] * g.dice.chance(0.3)
        body = body_of(g, [trip, goes_on, state], [goes_on, following, *scanned])
    trips = g.weight(I64, [], lambda *_: g.dice.randint(0, 3))
    return g.dice.choice(g.outputs_of(1 + len(scanned), "Loop", trips, None, start, body=body))


def item_of_any_rank(g: Builder, x: Tensor) -> Tensor:
    require(x.dtype.kind != "V", "a sequence cannot hold bfloat16")
    items = g.node("SequenceConstruct", x, g.dice.pick(unsqueezed, flattened, squeeze_all)(g, x))
    return g.node("SequenceAt", items, g.input(I64, [], lambda *_: g.dice.randint(-2, 1)))


def step_of(opening: Change, weight: float) -> Step:
    def build(g: Builder, x: Tensor) -> Tensor:
        require_room(g, x)
        with g.open_ranks():
            y = opening(g, x)
            for _ in range(g.dice.pick(0, 0, 1, 3)):
                y = blind_to_rank(g, y)
            if len({y.runs[run].value.ndim for run in RUNS}) > 1:
                if g.depth == 0 and g.dice.chance(0.5):
                    g.outputs.append(y.name)
                y = flattened(g, y) if g.dice.chance(0.5) else g.node("Flatten", y, axis=0)
        return y

    return Step(build, weight, with_ones)


STEPS = [
    step_of(squeeze_as_pytorch_does, 0.7),
    step_of(squeeze_all, 0.5),
    step_of(branches_of_two_ranks, 0.7),
    step_of(reshape_to_any_length, 0.2),
    step_of(loop_from_a_placeholder, 0.5),
    step_of(item_of_any_rank, 0.3),
]
