"""Loops of many short trips. The count of trips is an input, and no shape has a symbol."""

from collections.abc import Sequence

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto
from onnx.helper import make_graph, make_node, make_tensor_sequence_value_info, make_tensor_value_info

from models.sweep.builder import Builder, Recipe


def floats(name: str, shape: Sequence[int | None] | None = None) -> ValueInfoProto:
    return make_tensor_value_info(name, TensorProto.FLOAT, shape)


def body_of(
    nodes: Sequence[NodeProto], inputs: Sequence[ValueInfoProto], outputs: Sequence[ValueInfoProto]
) -> GraphProto:
    """Adds the number of the trip, as "trip", and a condition that stays true."""
    trip = make_tensor_value_info("trip", TensorProto.INT64, [])
    go, go_on = (make_tensor_value_info(name, TensorProto.BOOL, []) for name in ("go", "go_on"))
    return make_graph(
        [make_node("Identity", ["go"], ["go_on"]), *nodes], "body", [trip, go, *inputs], [go_on, *outputs]
    )


def loop(graph: Builder, trips: int, body: GraphProto, *starts: str) -> list[str]:
    limits = graph.input_of([], trips, np.int64), graph.constant(True, np.bool_)
    return graph.node_with_outputs(len(body.output) - 1, "Loop", *limits, *starts, body=body)


def recurrence(trips: int, width: int, *, keeps_rows: bool = False) -> Recipe:
    def build(graph: Builder) -> list[str]:
        nodes = [
            make_node("MatMul", ["state", graph.weights(width, width)], ["product"]),
            make_node("Add", ["product", graph.weights(width)], ["sum"]),
            make_node("Tanh", ["sum"], ["next"]),
        ]
        outputs = [floats("next")]
        if keeps_rows:
            nodes.append(make_node("Identity", ["next"], ["row"]))
            outputs.append(floats("row"))
        return loop(
            graph, trips, body_of(nodes, [floats("state", [None, width])], outputs), graph.input(1, width)
        )

    return build


def carried_weights(trips: int, width: int) -> Recipe:
    """The weights pass unchanged from trip to trip, as in the loops that TensorFlow and JAX export."""

    def build(graph: Builder) -> str:
        nodes = [
            make_node("MatMul", ["state", "weights"], ["product"]),
            make_node("Add", ["product", graph.weights(width)], ["sum"]),
            make_node("Tanh", ["sum"], ["next"]),
            make_node("Identity", ["weights"], ["same_weights"]),
        ]
        inputs = [floats("state", [1, width]), floats("weights", [width, width])]
        body = body_of(nodes, inputs, [floats("next"), floats("same_weights")])
        return loop(graph, trips, body, graph.input(1, width), graph.weights(width, width))[0]

    return build


def growing_tensor(trips: int, width: int) -> Recipe:
    def build(graph: Builder) -> list[str]:
        nodes = [make_node("Concat", ["state", graph.weights(1, width)], ["next"], axis=0)]
        body = body_of(nodes, [floats("state", [None, width])], [floats("next")])
        return loop(graph, trips, body, graph.input(1, width))

    return build


def scattered_rows(trips: int, width: int) -> Recipe:
    def build(graph: Builder) -> list[str]:
        nodes = [
            make_node("Reshape", ["trip", graph.constant([1, 1])], ["place"]),
            make_node("ScatterND", ["state", "place", graph.weights(1, width)], ["next"]),
        ]
        body = body_of(nodes, [floats("state", [None, width])], [floats("next")])
        return loop(graph, trips, body, graph.input(trips, width))

    return build


def growing_sequence(trips: int, width: int) -> Recipe:
    def build(graph: Builder) -> str:
        nodes = [make_node("SequenceInsert", ["state", graph.input(1, width)], ["next"])]
        state, following = (
            make_tensor_sequence_value_info(name, TensorProto.FLOAT, None) for name in ("state", "next")
        )
        empty = graph.node("SequenceEmpty", dtype=TensorProto.FLOAT)
        (rows,) = loop(graph, trips, body_of(nodes, [state], [following]), empty)
        return graph.node("ConcatFromSequence", rows, axis=0)

    return build


CASES: dict[str, Recipe] = {
    "loop_20000": recurrence(20000, 32),
    "loop_20000_scan": recurrence(20000, 32, keeps_rows=True),
    "loop_200_carried_weights": carried_weights(200, 512),
    "loop_1000_concat": growing_tensor(1000, 256),
    "loop_2000_scatter": scattered_rows(2000, 256),
    "loop_2000_sequence": growing_sequence(2000, 4096),
}
