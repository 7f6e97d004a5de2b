"""A torch computation with a named signature, and its export to ONNX."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import onnx
import torch

from models.merge import merge_models

TORCHSCRIPT_OPSET = 17


@dataclass(frozen=True)
class Program:
    """`function` takes one tensor for each of `inputs`, and returns one for each of `outputs`."""

    module: torch.nn.Module
    function: Callable[..., Any]
    inputs: Mapping[str, torch.Tensor]
    outputs: Sequence[str]
    symbolic_axes: Mapping[str, Mapping[int, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class MergedDecoder:
    """Two programs in one file, whose input `use_cache_branch` is true for the later steps."""

    first_step: Program
    later_steps: Program


class _Positional(torch.nn.Module):
    """Gives the exporters what they handle best: plain tensors in, plain tensors out."""

    def __init__(self, program: Program) -> None:
        super().__init__()
        self.model = program.module
        self.function = program.function

    def forward(self, *tensors: torch.Tensor) -> Any:
        return self.function(*tensors)


def export_program(program: Program | MergedDecoder, path: Path, *, dynamo: bool) -> None:
    """Writes `program` as one ONNX file, with torch's newer (dynamo) or older (TorchScript) exporter."""
    if isinstance(program, Program):
        _export(program, path, dynamo=dynamo)
        return
    branches = []
    for branch in (program.later_steps, program.first_step):
        _export(branch, path, dynamo=dynamo)
        branches.append(onnx.load(path))
    onnx.save(merge_models("use_cache_branch", *branches), path)


def _export(program: Program, path: Path, *, dynamo: bool) -> None:
    options: dict[str, Any]
    if dynamo:
        shapes = tuple(dict(program.symbolic_axes.get(name, {})) for name in program.inputs)
        options = {"dynamic_shapes": (shapes,), "external_data": False, "verbose": False}
    else:
        options = {"dynamic_axes": program.symbolic_axes, "opset_version": TORCHSCRIPT_OPSET}
    torch.onnx.export(
        _Positional(program).eval(),
        tuple(program.inputs.values()),
        str(path),
        input_names=list(program.inputs),
        output_names=list(program.outputs),
        dynamo=dynamo,
        **options,
    )
