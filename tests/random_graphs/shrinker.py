"""Makes a failing case as small as it can be while it still fails."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import onnx

from tests.random_graphs.case import Case, DeclaredShape, all_nodes
from tests.random_graphs.oracle.estimate import Array, Estimate, UndecidedError


def tensors_of(case: Case, names: Sequence[str]) -> list[str]:
    return [name for name in names if isinstance(case.expected[0].get(name), Estimate)]


def with_fewer_outputs(case: Case) -> Iterator[Case]:
    """The earliest first, since a wrong value spoils all those after it."""
    for node in case.nodes:
        for name in tensors_of(case, node.output):
            if case.outputs != [name]:
                yield replace(case, outputs=[name])
    for name in case.outputs if len(case.outputs) > 2 else []:
        yield replace(case, outputs=[other for other in case.outputs if other != name])


def with_a_node_as_input(case: Case) -> Iterator[Case]:
    for node in reversed(case.nodes):
        if len(tensors_of(case, node.output)) < len(node.output) or set(case.outputs) <= set(node.output):
            continue
        arrays = [{name: run[name].rounded() for name in node.output} for run in case.expected]
        if any(len({run[name].ndim for run in arrays}) > 1 for name in node.output):
            continue  # An input has one rank.
        shapes: dict[str, DeclaredShape] = {}
        for name in node.output:
            sizes = zip(*(run[name].shape for run in arrays), strict=True)
            shapes[name] = [s[0] if len(set(s)) == 1 else "n" + "_".join(map(str, s)) for s in sizes]
        yield replace(
            case,
            nodes=[other for other in case.nodes if other is not node],
            inputs=case.inputs | shapes,
            feeds=[feed | more for feed, more in zip(case.feeds, arrays, strict=True)],
            outputs=[name for name in case.outputs if name not in node.output],
        )


def with_a_node_bypassed(case: Case) -> Iterator[Case]:
    """Its users read one of its inputs instead. This also reaches into bodies."""
    for node in all_nodes(case.nodes):
        for source in filter(None, node.input):
            nodes = [onnx.NodeProto.FromString(each.SerializeToString()) for each in case.nodes]
            for user in all_nodes(nodes):
                user.input[:] = [source if name == node.output[0] else name for name in user.input]
            if nodes != case.nodes:
                yield replace(case, nodes=nodes)


def with_simpler_runs(case: Case) -> Iterator[Case]:
    if case.threads > 1:
        yield replace(case, threads=1)
    if len(case.feeds) > 1:
        yield from (replace(case, feeds=[feed]) for feed in case.feeds)
        return
    for name, shape in case.inputs.items():
        if tuple(shape) != case.feeds[0][name].shape:
            yield replace(case, inputs=case.inputs | {name: case.feeds[0][name].shape})


def with_extent_cut(case: Case, old: int, new: int) -> Case:
    def cut(arrays: dict[str, Array]) -> dict[str, Array]:
        return {
            name: array[(*(slice(new if extent == old else None) for extent in array.shape), ...)].copy()
            for name, array in arrays.items()
        }

    inputs = {name: [new if size == old else size for size in shape] for name, shape in case.inputs.items()}
    return replace(case, inputs=dict(inputs), constants=cut(case.constants), feeds=list(map(cut, case.feeds)))


def with_smaller_tensors(case: Case) -> Iterator[Case]:
    """Equal extents change together, since they mostly have to match."""
    extents = {
        extent for feed in case.feeds for array in (case.constants | feed).values() for extent in array.shape
    }
    for old in sorted(extents - {0, 1}, reverse=True):
        yield from (with_extent_cut(case, old, new) for new in sorted({1, old // 2, old - 1}))


MOVES = [
    with_fewer_outputs,
    with_a_node_as_input,
    with_a_node_bypassed,
    with_simpler_runs,
    with_smaller_tensors,
]


def validated(candidate: Case) -> Case | None:
    try:
        case = candidate.pruned()
        case = case.evaluated()
        onnx.checker.check_model(case.model(), full_check=True)
    except (
        UndecidedError,
        TypeError,
        ValueError,
        onnx.checker.ValidationError,
        onnx.shape_inference.InferenceError,
    ):
        return None
    return case


def shrink(case: Case, fails: Callable[[Case], bool], attempts: int = 400) -> Case:
    """Takes the first move that keeps the failure, until none does or `fails` has been asked enough."""
    moves_in_vain = 0
    for move in MOVES * attempts:
        moves_in_vain += 1
        is_stuck = False
        while not is_stuck and attempts > 0:
            is_stuck = True
            for smaller in filter(None, map(validated, move(case))):
                attempts -= 1
                if fails(smaller):
                    case, is_stuck, moves_in_vain = smaller, False, 0
                if not is_stuck or attempts == 0:
                    break
        if moves_in_vain == len(MOVES):
            break
    return case
