"""Checks that an artifact can say what became of every node of its model."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx

from models.artifact import ingot_program
from models.common import ZooError, run_program


def node_names(nodes: Iterable[onnx.NodeProto]) -> Iterator[str]:
    """Those of subgraphs too. A node with no name goes by its first output."""
    for node in nodes:
        yield node.name or next(filter(None, node.output), "")
        for attribute in node.attribute:
            for graph in [attribute.g, *attribute.graphs]:
                yield from node_names(graph.node)


def check_accounts(model: Path, artifact: Path) -> None:
    """Raises a ZooError unless each node is in a kernel, in the bytecode, folded or removed."""
    accounts = json.loads(run_program([ingot_program(), "inspect", artifact, "--json"]))["onnx_nodes"]
    known = {account["name"] for account in accounts}
    names = node_names(onnx.load(model, load_external_data=False).graph.node)
    lost = [name for name in names if name not in known]
    lost += [account["name"] for account in accounts if account["fate"] == "lost"]
    if lost:
        raise ZooError(f'{len(lost)} ONNX nodes are not accounted for, such as "{lost[0]}"')
