"""Models of any number of nodes, in the shapes that could make a compiler's time or stack grow too fast."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from models.inputs import Array

WIDTH = 16


class Sketch:
    """A model under construction. Its tensors stay small and its values bounded, however long it gets."""

    def __init__(self, wanted_nodes: int) -> None:
        self.wanted_nodes = wanted_nodes
        self.graph = onnx.GraphProto(name="long")
        self.random = np.random.default_rng(0)

    def has_room(self, share: float = 1) -> bool:
        return len(self.graph.node) < self.wanted_nodes * share

    def input(self, *shape: int | str) -> str:
        name = f"x{len(self.graph.input)}"
        self.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def constant(self, array: Array) -> str:
        name = f"w{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def weight(self, *shape: int, mean: float = 0, spread: float = 0.1) -> str:
        return self.constant(self.random.uniform(mean - spread, mean + spread, shape).astype(np.float32))

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def __call__(self, operator: str, *inputs: str, **attributes: object) -> str:
        name = f"t{len(self.graph.node)}"
        node = helper.make_node(operator, inputs, [name], name)
        node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        self.graph.node.append(node)
        return name

    def dense(self, x: str) -> str:
        return self("Add", self("MatMul", x, self.weight(WIDTH, WIDTH)), self.weight(WIDTH))


def elementwise_chain(s: Sketch) -> list[str]:
    x = s.input("n", WIDTH)
    while s.has_room():
        x = s("Neg", s("Add", s("Mul", x, s.weight(WIDTH, mean=1, spread=0.01)), s.weight(WIDTH)))
    return [x]


def residual_layers(s: Sketch) -> list[str]:
    x = s.input("n", WIDTH)
    while s.has_room():
        x = s("Tanh", s("Add", x, s.dense(x)))
    return [x]


def convolutions(s: Sketch) -> list[str]:
    x = s.input(1, 4, 6, 6)
    while s.has_room():
        y = s("Conv", x, s.weight(4, 4, 3, 3), pads=[1] * 4)
        y = s("BatchNormalization", y, *(s.weight(4, mean=mean) for mean in (0.5, 0, 0, 1)))
        x = s("Tanh", s("Add", x, y))
    return [x]


def transformer_blocks(s: Sketch) -> list[str]:
    x = s.input(1, "n", WIDTH)
    heads, whole = s.integers(0, 0, 2, WIDTH // 2), s.integers(0, 0, WIDTH)
    while s.has_room():
        query, key, value = (
            s("Transpose", s("Reshape", s.dense(x), heads), perm=order)
            for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
        )
        mixed = s("MatMul", s("Softmax", s("MatMul", query, key)), value)
        x = s("Add", x, s.dense(s("Reshape", s("Transpose", mixed, perm=[0, 2, 1, 3]), whole)))
        x = s("LayerNormalization", x, s.weight(WIDTH, mean=0.5), s.weight(WIDTH))
    return [x]


def skip_connections(s: Sketch) -> list[str]:
    """Half of its values are alive at once, with gaps between them."""
    skips = [s.input(2, WIDTH)]
    while s.has_room(0.6):
        skips.append(s("Softmax", s("MatMul", skips[-1], s.weight(WIDTH, WIDTH, spread=2))))
    x = skips[-1]
    for skip in skips[::2] + skips[1::2]:
        x = s("Softmax", s("Add", x, skip))
    return [x]


def wide_concat(s: Sketch) -> list[str]:
    x = s.input("n", WIDTH)
    return [s("Concat", *(s("MatMul", x, s.weight(WIDTH, 4)) for _ in range(s.wanted_nodes)), axis=1)]


def wide_sum(s: Sketch) -> list[str]:
    x = s.input("n", WIDTH)
    return [s("Sum", *(s("Mul", x, s.weight(WIDTH)) for _ in range(s.wanted_nodes)))]


def repeated_nodes(s: Sketch) -> list[str]:
    x = s.input(WIDTH)
    return [s("Max", *(s("Tanh", x) for _ in range(s.wanted_nodes)))]


def many_inputs_and_outputs(s: Sketch) -> list[str]:
    return [s("Relu", s.input("n", WIDTH)) for _ in range(s.wanted_nodes)]


def shuffles(s: Sketch) -> list[str]:
    x, shape = s.input(6, 35), s.integers(10, 21)
    while s.has_room():
        x = s("Transpose", s("Reshape", x, shape))
    return [x]


def shifts_after_a_product(s: Sketch) -> list[str]:
    """Each step could be folded into the bias, and the last into the weight."""
    x = s.dense(s.input(2, WIDTH))
    while s.has_room():
        x = s("Add", x, s.weight(WIDTH))
    return [s("Mul", x, s.weight(WIDTH))]


def constant_chain(s: Sketch) -> list[str]:
    """The matrix is too large for the interpreter, so each step stays a node until constants are folded."""
    matrix = s.weight(96, 96)
    while s.has_room(0.5):
        matrix = s("Add", matrix, s.weight(96))
    while s.has_room():
        matrix = s("Transpose", matrix)
    return [s("MatMul", s.input(2, 96), matrix)]


def shape_arithmetic(s: Sketch) -> list[str]:
    size = value = s("Shape", s.input("n"))
    modulus = s.integers(1009)
    while s.has_room():
        value = s("Mod", s("Add", s("Mul", value, value), size), modulus)
    return [value]


def growing_sizes(s: Sketch) -> list[str]:
    """Each extent is a formula of the one before, which no rule shortens."""
    x, more = s.input(1, 1, "n"), s.input(1, 1, "m")
    while s.has_room():
        x = s("MaxPool", s("Concat", x, x, more, axis=2), kernel_shape=[3], strides=[3])
    return [x]


def branches(s: Sketch) -> list[str]:
    x, zero = s.input(WIDTH), s.constant(np.zeros(1, np.float32))

    def side(operator: str) -> onnx.GraphProto:
        result = helper.make_tensor_value_info(f"{x}_{operator}", TensorProto.FLOAT, [WIDTH])
        return helper.make_graph([helper.make_node(operator, [x], [result.name])], operator, [], [result])

    while s.has_room(0.6):
        is_positive = s("Greater", s("ReduceSum", x), zero)
        x = s("If", is_positive, then_branch=side("Neg"), else_branch=side("Abs"))
    return [x]


def trees_of_depth_8(s: Sketch) -> list[str]:
    """One ensemble, with a full tree for every two nodes that are wanted."""
    trees, nodes = s.wanted_nodes // 2, np.arange(2**9 - 1)
    is_split = nodes < len(nodes) // 2
    leaves = nodes[~is_split]
    lists: dict[str, Array] = {
        "nodes_treeids": np.repeat(np.arange(trees), len(nodes)),
        "nodes_nodeids": np.tile(nodes, trees),
        "nodes_modes": np.tile(np.where(is_split, "BRANCH_LEQ", "LEAF"), trees),
        "nodes_featureids": s.random.integers(WIDTH, size=trees * len(nodes)),
        "nodes_values": s.random.standard_normal(trees * len(nodes)),
        "nodes_truenodeids": np.tile((2 * nodes + 1) * is_split, trees),
        "nodes_falsenodeids": np.tile((2 * nodes + 2) * is_split, trees),
        "target_treeids": np.repeat(np.arange(trees), len(leaves)),
        "target_nodeids": np.tile(leaves, trees),
        "target_ids": np.zeros(trees * len(leaves), np.int64),
        "target_weights": s.random.standard_normal(trees * len(leaves)),
    }
    attributes = {name: array.tolist() for name, array in lists.items()}
    result = s("TreeEnsembleRegressor", s.input("n", WIDTH), n_targets=1, **attributes)
    s.graph.node[-1].domain = "ai.onnx.ml"
    return [result]


Shape = Callable[[Sketch], list[str]]
SHAPES: Sequence[Shape] = [
    elementwise_chain,
    residual_layers,
    convolutions,
    transformer_blocks,
    skip_connections,
    wide_concat,
    wide_sum,
    repeated_nodes,
    many_inputs_and_outputs,
    shuffles,
    shifts_after_a_product,
    constant_chain,
    shape_arithmetic,
    growing_sizes,
    branches,
]


def long_model(shape: Shape, nodes: int) -> onnx.ModelProto:
    sketch = Sketch(nodes)
    sketch.graph.output.extend(onnx.ValueInfoProto(name=name) for name in shape(sketch))
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(sketch.graph, ir_version=10, opset_imports=opsets)
