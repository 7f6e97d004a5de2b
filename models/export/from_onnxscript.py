"""Small models written in ONNX Script, whose calls become local functions and whose loops become Loops."""

# In ONNX Script's annotations, a string is the name of a dimension.
# ruff: noqa: F821
# mypy: disable-error-code="name-defined"

from pathlib import Path

import numpy as np
import onnx
from onnxscript import FLOAT, INT64, script
from onnxscript import opset18 as op

from models.export.command import export_named_models
from models.manifest import Model

_random = np.random.default_rng(0)
EMBEDDINGS, RECURRENT, TO_LOGITS = (
    onnx.numpy_helper.from_array(_random.normal(0, 0.5, shape).astype(np.float32))
    for shape in [(50, 16), (16, 16), (16, 50)]
)


@script()
def soft_assignment(points: FLOAT, centres: FLOAT, sharpness: float) -> FLOAT:
    differences = op.Unsqueeze(points, [1]) - centres
    return op.Softmax(-op.ReduceSumSquare(differences, [2], keepdims=0) * sharpness)


@script()
def clustering(points: FLOAT["points", 8]) -> FLOAT[4, 8]:
    """Soft k-means, which starts from the first points."""
    centres = points[:4]
    for _ in range(5):
        shares = soft_assignment(points, centres, sharpness=0.5)
        centres = op.Einsum(shares / op.ReduceSum(shares, [0]), points, equation="pc,pd->cd")
    return centres


@script()
def next_state(state: FLOAT, token: INT64) -> FLOAT:
    return op.Tanh(state @ op.Constant(value=RECURRENT) + op.Gather(op.Constant(value=EMBEDDINGS), token))


@script()
def greedy_decoder(start: FLOAT[1, 16]) -> tuple[INT64["length"], FLOAT[1, 16]]:
    """It appends tokens until one repeats."""
    state = op.Identity(start)
    tokens = op.Constant(value_ints=[0])
    is_new = op.Cast(1, to=onnx.TensorProto.BOOL)
    while is_new:
        state = next_state(state, tokens[-1])
        token = op.ArgMax(state @ op.Constant(value=TO_LOGITS), axis=1, keepdims=0)
        is_new = op.ReduceMin(op.Abs(tokens - token), keepdims=0) > 0
        tokens = op.Concat(tokens, token, axis=0)
    return tokens, state


ARCHITECTURES = {"clustering": clustering, "greedy_decoder": greedy_decoder}


def export(model: Model, path: Path) -> None:
    onnx.save(ARCHITECTURES[model.architecture].to_model_proto(), path)


if __name__ == "__main__":
    export_named_models(export)
