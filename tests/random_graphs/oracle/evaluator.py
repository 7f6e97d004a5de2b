"""Takes estimates through a graph.

Bodies and sequences are followed here, so that the estimates pass through them. The reference evaluator
could not serve anyway: it skips a Loop that has no condition, stacks scan outputs on the wrong axis, and
scans only forwards along the first axis.
"""

import warnings
from collections import ChainMap
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper

from tests.random_graphs.oracle import doubts, error_bounds
from tests.random_graphs.oracle.call import Call
from tests.random_graphs.oracle.estimate import (
    FLOATS,
    SHORT_FLOATS,
    Array,
    DType,
    Estimate,
    distance,
    require,
)
from tests.random_graphs.oracle.reference import attributes_of, kernel_of

Values: TypeAlias = MutableMapping[str, Any]
"""By name, an Estimate, or a list of them for a sequence."""

# These depend on their operand's own bits, so it is not widened.
UNWIDENED = {"BitCast", "DynamicQuantizeLinear"}


def result_type(call: Call, result: Array) -> DType:
    if result.dtype not in FLOATS or call.operator in UNWIDENED:
        return result.dtype
    if "to" in call.attributes:
        return helper.tensor_dtype_to_np_dtype(call.attributes["to"])
    return next((x.dtype for x in call.given if x.dtype in FLOATS), result.dtype)


def after_rounding(x: Estimate) -> Estimate:
    require(np.isfinite(x.radius), "an element may or may not be finite")
    low, high = x.rounded_ends()
    return Estimate(x.dtype, np.asarray((low + high) / 2), np.asarray(distance(low, high) / 2))


def after_cast(x: Estimate, *, may_be_skipped: bool) -> Estimate:
    """One that only takes back a widening need not round."""
    rounded = after_rounding(x)
    if not may_be_skipped:
        return rounded
    return replace(x, radius=np.maximum(x.radius, distance(x.value, rounded.value) + rounded.radius))


def widenings_behind(call: Call) -> frozenset[DType]:
    """Generous, since an operator that computes may have nothing to do, as a sum of one term has."""
    inherited = frozenset().union(*(x.widened_from for x in call.given))
    return inherited | ({call[0].dtype} & set(SHORT_FLOATS) if call.operator == "Cast" else set())


def estimate(node: onnx.NodeProto, opset: int, operands: Sequence[Estimate | None]) -> list[Estimate]:
    is_widened = node.op_type not in UNWIDENED
    if node.op_type == "IsInf":
        operands = [after_rounding(x) if x and x.dtype in SHORT_FLOATS else x for x in operands]
    arrays = [x and (x.value if is_widened else x.rounded()) for x in operands]
    call = Call(node.op_type, opset, attributes_of(node), operands, kernel_of(node, opset, arrays))
    doubts.check_operands(call)
    if not is_widened:
        call.results = call.kernel(arrays)
    dtypes = [result_type(call, result) for result in call.results]
    has_floats = any(dtype in FLOATS for dtype in [*dtypes, *(x.dtype for x in call.given)])
    rule = error_bounds.rule_for(call) if has_floats or not call.is_exact else error_bounds.certain
    results = []
    for dtype, result, radius in zip(dtypes, call.results, rule(call, dtypes[0]), strict=True):
        value = Estimate.exactly(result).value
        if dtype in FLOATS and not np.isfinite(value).all():
            # NaN and the infinities are not rounded, but must be the same at every corner.
            is_sure = np.isfinite(error_bounds.reach_of_corners(call)) if len(dtypes) == 1 else True
            radius = np.where(np.isfinite(value), radius, np.where(is_sure, 0, np.nan))
        results.append(Estimate(dtype, value, np.asarray(radius)))
        if node.op_type == "Cast" and dtype in SHORT_FLOATS and call[0].dtype != dtype:
            results[-1] = after_cast(results[-1], may_be_skipped=dtype in call[0].widened_from)
        results[-1] = replace(results[-1], widened_from=widenings_behind(call))
        doubts.check_result(call, results[-1])
    return results


def rearranged(function: Callable[[list[Array]], Array], parts: Sequence[Estimate]) -> Estimate:
    value, radius = function([x.value for x in parts]), function([x.radius for x in parts])
    origins = frozenset().union(*(x.widened_from for x in parts))
    return Estimate(parts[0].dtype, np.asarray(value), np.asarray(radius), origins)


def stacked(parts: Sequence[Estimate], axis: int) -> Estimate:
    require(len({x.value.shape for x in parts}) == 1, "the shape of a stack is undefined")
    return rearranged(lambda arrays: np.stack(arrays, axis), parts)


def taken(x: Estimate, positions: Any, axis: int) -> Estimate:
    return rearranged(lambda arrays: arrays[0].take(positions, axis), [x])


def unstacked(x: Estimate, axis: int) -> list[Estimate]:
    return [taken(x, position, axis) for position in range(x.value.shape[axis])]


def number(x: Estimate) -> int:
    return int(x.value.item())


def scalar(value: int | bool) -> Estimate:
    return Estimate.exactly(np.array(value))


class Evaluator:
    def __init__(self, opset: int, values: Values) -> None:
        self.opset = opset
        self.values = values

    def run(self, nodes: Iterable[onnx.NodeProto]) -> None:
        """Adds the nodes' outputs to the values."""
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            for node in nodes:
                operands = [self.values[name] if name else None for name in node.input]
                if node.op_type in STRUCTURAL:
                    results = STRUCTURAL[node.op_type](self, *operands, **attributes_of(node))
                else:
                    results = estimate(node, self.opset, operands)
                self.values.update(zip(node.output, results, strict=True))

    def call(self, body: onnx.GraphProto, *arguments: Any) -> list[Any]:
        parameters = {each.name: argument for each, argument in zip(body.input, arguments, strict=True)}
        inner = Evaluator(self.opset, ChainMap(parameters, self.values))
        inner.run(body.node)
        return [inner.values[each.name] for each in body.output]

    def branch(self, condition: Estimate, then_branch: onnx.GraphProto, else_branch: onnx.GraphProto) -> Any:
        return self.call(then_branch if number(condition) else else_branch)

    def loop(
        self, limit: Estimate | None, condition: Estimate | None, *state: Any, body: onnx.GraphProto
    ) -> Any:
        trips: list[list[Estimate]] = []
        while (limit is None or len(trips) < number(limit)) and (condition is None or number(condition)):
            require(len(trips) < 16, "the loop may never end")
            goes_on, *results = self.call(body, scalar(len(trips)), scalar(True), *state)
            condition = goes_on
            state = tuple(results[: len(state)])
            trips.append(results[len(state) :])
        scanned = len(body.output) - 1 - len(state)
        return [*state, *(stacked([trip[i] for trip in trips], 0) for i in range(scanned))]

    def scan(
        self, *operands: Estimate, body: onnx.GraphProto, num_scan_inputs: int, **settings: list[int]
    ) -> Any:
        def setting(name: str, position: int) -> int:
            return settings[name][position] if name in settings else 0

        def directed(items: list[Estimate], name: str, position: int) -> list[Estimate]:
            return items[::-1] if setting(name, position) else items

        state = operands[:-num_scan_inputs]
        inputs = [
            directed(unstacked(x, setting("scan_input_axes", i)), "scan_input_directions", i)
            for i, x in enumerate(operands[-num_scan_inputs:])
        ]
        require(len(set(map(len, inputs))) == 1, "the lengths differ")
        trips = []
        for items in zip(*inputs, strict=True):
            results = self.call(body, *state, *items)
            state = tuple(results[: len(state)])
            trips.append(results[len(state) :])
        return [
            *state,
            *(
                stacked(
                    directed([t[i] for t in trips], "scan_output_directions", i),
                    setting("scan_output_axes", i),
                )
                for i in range(len(body.output) - len(state))
            ),
        ]

    def split_to_sequence(self, x: Estimate, axis: int, keepdims: int) -> Any:
        return [[taken(x, [i] if keepdims else i, axis) for i in range(x.value.shape[axis])]]

    def concat_from_sequence(self, items: list[Estimate], axis: int, new_axis: int) -> Any:
        require(len(items) > 0, "there is nothing to join")
        return [stacked(items, axis) if new_axis else rearranged(lambda a: np.concatenate(a, axis), items)]

    def sequence_at(self, items: list[Estimate], position: Estimate) -> Any:
        require(-len(items) <= number(position) < len(items), "the position is out of range")
        return [items[number(position)]]

    def sequence_erase(self, items: list[Estimate], position: Estimate) -> Any:
        self.sequence_at(items, position)
        return [[item for i, item in enumerate(items) if i != number(position) % len(items)]]

    def sequence_insert(self, items: list[Estimate], x: Estimate, position: Estimate | None = None) -> Any:
        at = len(items) if position is None else number(position)
        require(abs(at) <= len(items), "the position is out of range")
        return [[*items[:at], x, *items[at:]]]


STRUCTURAL: dict[str, Callable[..., Any]] = {
    "ConcatFromSequence": Evaluator.concat_from_sequence,
    "If": Evaluator.branch,
    "Loop": Evaluator.loop,
    "Scan": Evaluator.scan,
    "SequenceAt": Evaluator.sequence_at,
    "SequenceConstruct": lambda _, *items: [list(items)],
    "SequenceErase": Evaluator.sequence_erase,
    "SequenceInsert": Evaluator.sequence_insert,
    "SequenceLength": lambda _, items: [scalar(len(items))],
    "SplitToSequence": Evaluator.split_to_sequence,
}
