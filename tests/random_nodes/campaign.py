"""Runs nodes in Ingot, many to a model, and compares each with ONNX Runtime."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from tests.random_graphs.worker import Job, Worker
from tests.random_nodes.differences import OFF_BY_ONE, explanation_of
from tests.random_nodes.generator import SEEDS_IN_BATCH, generate
from tests.random_nodes.node import Node, feed_of, model_of

# Relative to an element, and also to the largest one, since terms of that size may have cancelled.
TOLERANCES = {np.dtype(np.float16): 2e-3, np.dtype(np.float32): 2e-5, np.dtype(np.float64): 1e-6}


@dataclass
class Tally:
    agreed: Counter[str] = field(default_factory=Counter)
    """By operator."""
    explained: Counter[str] = field(default_factory=Counter)
    """By explanation."""
    reports: list[str] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        self.agreed += other.agreed
        self.explained += other.explained
        self.reports += other.reports

    def __str__(self) -> str:
        lines = [f"{count:6} {reason}" for reason, count in self.explained.most_common()]
        total = (
            f"{self.agreed.total()} nodes of {len(self.agreed)} operators agree, "
            f"{self.explained.total()} differ for a known reason, {len(self.reports)} failures"
        )
        return "\n".join([*lines, total])


def mismatch(actual: np.ndarray, expected: np.ndarray, tolerance: float) -> str | None:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    if expected.dtype.kind == "f":
        largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=1))
        is_right = np.isclose(actual.astype(float), expected, tolerance, tolerance * largest, equal_nan=True)
    else:
        is_right = actual == expected
    if is_right.all():
        return None
    if expected.dtype.kind in "iu" and (np.abs(actual.astype(float) - expected) <= 1).all():
        return f"{OFF_BY_ONE} in {np.sum(~is_right)} of {expected.size} elements"
    first = tuple(np.argwhere(~is_right)[0].tolist())
    return f"{actual[first]} at {first}, not {expected[first]}; {np.sum(~is_right)} of {expected.size} differ"


def difference(node: Node, outputs: dict[str, np.ndarray]) -> str | None:
    arrays = [*node.expected, *(operand.value for operand in node.inputs.values())]
    tolerance = max(TOLERANCES.get(array.dtype, 0) for array in arrays)
    for name, expected in zip(node.outputs, node.expected, strict=True):
        if text := mismatch(np.asarray(outputs[name]), expected, tolerance):
            return f"{name} is {text}"
    return None


def verdicts(nodes: list[Node], worker: Worker, target: str) -> Iterator[tuple[Node, str | None]]:
    """What is wrong with each node, if anything. A model that fails as a whole is halved."""
    runs = worker.run(Job(model_of(nodes), [feed_of(nodes)], target, threads=1, optimize=True))
    if not isinstance(runs, str):
        for node in nodes:
            yield node, next(filter(None, (difference(node, outputs) for outputs in runs)), None)
    elif len(nodes) == 1:
        yield nodes[0], runs
    else:
        halves = nodes[: len(nodes) // 2], nodes[len(nodes) // 2 :]
        found = [verdict for half in halves for verdict in verdicts(half, worker, target)]
        yield from found
        if not any(problem for _, problem in found):
            yield nodes[0], f"crash or error only together with the nodes up to {nodes[-1].seed}: {runs}"


def try_seeds(seeds: range, operators: list[str], worker: Worker, target: str = "native") -> Tally:
    tally = Tally()
    for _, batch in groupby(seeds, lambda seed: seed // SEEDS_IN_BATCH):
        nodes = [node for seed in batch if (node := generate(seed, operators))]
        for node, problem in verdicts(nodes, worker, target) if nodes else []:
            if problem is None:
                tally.agreed[f"{node.domain}.{node.operator}".lstrip(".")] += 1
            elif reason := explanation_of(node, problem):
                tally.explained[reason] += 1
            else:
                tally.reports.append(f"{node}\n  {problem}")
    return tally
