"""A model, the inputs of its runs, and what the oracle expects of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeAlias

import onnx
from onnx import helper, numpy_helper

from tests.random_graphs.oracle.estimate import Array, DType, Estimate
from tests.random_graphs.oracle.evaluator import Evaluator, Values

DeclaredShape: TypeAlias = Sequence[int | str | None]


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """Includes those of bodies."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g.node)


def names_read(nodes: Iterable[onnx.NodeProto]) -> set[str]:
    return {name for node in all_nodes(nodes) for name in node.input}


def declare(name: str, dtype: DType, shape: DeclaredShape) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)


def declare_like(name: str, x: Estimate) -> onnx.ValueInfoProto:
    return declare(name, x.dtype, [None] * x.value.ndim)


@dataclass(frozen=True)
class Case:
    opset: int
    nodes: list[onnx.NodeProto]
    constants: dict[str, Array]
    inputs: dict[str, DeclaredShape]
    outputs: list[str]
    feeds: list[dict[str, Array]]
    """The inputs of each run."""
    expected: list[Values]
    """Every value of each run."""
    target: str = "native"
    threads: int = 1

    def pruned(self) -> Self:
        """Without all that the outputs do not need."""
        needed = set(self.outputs)
        nodes = []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                nodes.append(node)
                needed |= names_read([node])
        return replace(
            self,
            nodes=nodes[::-1],
            constants={name: array for name, array in self.constants.items() if name in needed},
            inputs={name: shape for name, shape in self.inputs.items() if name in needed},
            feeds=[{name: array for name, array in feed.items() if name in needed} for feed in self.feeds],
        )

    def evaluated(self) -> Self:
        """With `expected` worked out afresh. Raises UndecidedError."""
        expected: list[Values] = []
        for feed in self.feeds:
            expected.append(
                {name: Estimate.exactly(array) for name, array in (self.constants | feed).items()}
            )
            Evaluator(self.opset, expected[-1]).run(self.nodes)
        return replace(self, expected=expected)

    def model(self, largest_constant: float = float("inf")) -> onnx.ModelProto:
        """Larger constants are declared as inputs."""
        kept = {name: array for name, array in self.constants.items() if array.size <= largest_constant}
        inputs = [declare(name, self.feeds[0][name].dtype, shape) for name, shape in self.inputs.items()]
        inputs += [declare(name, a.dtype, a.shape) for name, a in self.constants.items() if name not in kept]
        outputs = [declare_like(name, self.expected[0][name]) for name in self.outputs]
        constants = [numpy_helper.from_array(array, name) for name, array in kept.items()]
        graph = helper.make_graph(self.nodes, "main", inputs, outputs, constants)
        return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", self.opset)])

    def text(self) -> str:
        lines = [f"# --target {self.target} --threads {self.threads}"]
        for feed in self.feeds:
            shown = (
                f"{name} = {a.tolist()}" if a.size <= 8 else f"{name}{list(a.shape)}"
                for name, a in feed.items()
            )
            lines.append(f"# run with {', '.join(shown)}")
        return "\n".join([*lines, onnx.printer.to_text(self.model(largest_constant=16))])

    def save(self, folder: Path) -> None:
        """Writes what `ingot run` needs to repeat each run."""
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(self.model(), folder / "model.onnx")
        (folder / "model.txt").write_text(self.text())
        for run, feed in enumerate(self.feeds):
            for name, array in feed.items():
                onnx.save_tensor(numpy_helper.from_array(array, name), folder / f"run{run}_{name}.pb")
