"""Joins two ONNX models under an If, which is how decoders with a key-value cache are often published."""

import hashlib

import onnx
from onnx import helper, numpy_helper


def merge_models(condition: str, if_true: onnx.ModelProto, if_false: onnx.ModelProto) -> onnx.ModelProto:
    """A model with the inputs of both, and the boolean input `condition` that picks one of them.

    The two must have the same outputs and opsets. A weight that both have is stored once.
    """
    weights: dict[str, onnx.TensorProto] = {}
    choice = helper.make_node(
        "If",
        [condition],
        [output.name for output in if_true.graph.output],
        then_branch=_make_branch(if_true.graph, "then/", weights),
        else_branch=_make_branch(if_false.graph, "else/", weights),
    )
    inputs = {value.name: value for model in (if_false, if_true) for value in model.graph.input}
    inputs[condition] = helper.make_tensor_value_info(condition, onnx.TensorProto.BOOL, [1])
    graph = helper.make_graph(
        [choice], "merged", list(inputs.values()), if_true.graph.output, list(weights.values())
    )
    return helper.make_model(graph, ir_version=if_true.ir_version, opset_imports=if_true.opset_import)


def _make_branch(
    graph: onnx.GraphProto, prefix: str, weights: dict[str, onnx.TensorProto]
) -> onnx.GraphProto:
    """Adds the graph's weights to `weights`, under names that follow from their contents."""
    outer_names = {"": ""} | {value.name: value.name for value in graph.input}
    for initializer in graph.initializer:
        tensor = numpy_helper.from_array(numpy_helper.to_array(initializer))
        tensor.name = f"weight_{hashlib.sha256(tensor.SerializeToString()).hexdigest()[:16]}"
        weights[tensor.name] = tensor
        outer_names[initializer.name] = tensor.name
    branch = helper.make_graph(graph.node, prefix, [], graph.output)
    _rename(branch, prefix, outer_names)
    return branch


def _rename(graph: onnx.GraphProto, prefix: str, outer_names: dict[str, str]) -> None:
    def renamed(name: str) -> str:
        return outer_names.get(name, prefix + name)

    for value in (*graph.input, *graph.output, *graph.value_info):
        value.name = renamed(value.name)
    for initializer in graph.initializer:
        initializer.name = renamed(initializer.name)
    for node in graph.node:
        node.name = node.name and prefix + node.name
        node.input[:] = list(map(renamed, node.input))
        node.output[:] = list(map(renamed, node.output))
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                _rename(attribute.g, prefix, outer_names)
