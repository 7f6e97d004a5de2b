"""Turns a seed into a node that ONNX Runtime runs, with what it gives."""

import os
import random

from tests.random_nodes.draft import Draft, Recipe
from tests.random_nodes.node import Node, feed_of, model_of
from tests.random_nodes.recipes import elementwise, images, movement, quantized, reductions, sequences
from tests.random_nodes.schemas import schema_of

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as errors

onnxruntime.set_default_logger_severity(4)

FAMILIES = [elementwise, images, movement, quantized, reductions, sequences]
RECIPES: dict[str, Recipe] = {name: recipe for family in FAMILIES for name, recipe in family.RECIPES.items()}
OPSETS = range(7, 29)
"""The last is the newest that ONNX Runtime takes."""
SEEDS_IN_BATCH = 25
"""These have one opset, so that one model can hold them."""
REFUSALS = (
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.NotImplemented,
    errors.RuntimeException,
)


def run_onnxruntime(node: Node) -> list:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    session = onnxruntime.InferenceSession(model_of([node]), options, ["CPUExecutionProvider"])
    return session.run(None, feed_of([node]))


def generate(seed: int, operators: list[str]) -> Node | None:
    """None if the seed's opset has none of the operators, or ONNX Runtime runs nothing that is drawn."""
    opset = OPSETS[seed // SEEDS_IN_BATCH % len(OPSETS)]
    schemas = {name: schema for name in operators if (schema := schema_of(name, opset))}
    if not schemas:
        return None
    dice = random.Random(seed)
    # An operator has more ways to be wrong the more attributes and inputs it has.
    weights = [len(schema.attributes) + len(schema.inputs) for schema in schemas.values()]
    for name in dice.choices(list(schemas), weights, k=4):
        for _ in range(8):
            node = Draft(seed, dice.getrandbits(64), schemas[name], opset).finish(RECIPES[name])
            try:
                node.expected = run_onnxruntime(node)
            except REFUSALS:  # Most often it lacks a kernel for the types.
                continue
            return node
    return None
