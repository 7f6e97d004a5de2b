"""Makes quantized models of the zoo's float ones with ONNX Runtime's quantizers, as their users do."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime import quantization

from models.inputs import Array, make_inputs
from models.manifest import Model

CALIBRATION_RUNS = 4


class _Calibration:
    """Inputs like those that the benchmark makes up, for a model with static shapes."""

    def __init__(self, model: Path) -> None:
        random = np.random.default_rng(1)
        shapes = {name: array.shape for name, array in make_inputs(model, {}).items()}
        self._runs = (
            {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
            for _ in range(CALIBRATION_RUNS)
        )

    def get_next(self) -> dict[str, Array] | None:
        return next(self._runs, None)


def _weights(model: Model) -> dict[str, Any]:
    """i8, with a scale for each channel. With u8 activations, ONNX Runtime runs that fastest on x86."""
    return {"per_channel": True, "reduce_range": model.bits == 7, "weight_type": quantization.QuantType.QInt8}


def _int8_dynamic(model: Model, source: Path, destination: Path) -> None:
    quantization.quantize_dynamic(source, destination, **_weights(model))


def _int8_static(form: quantization.QuantFormat, model: Model, source: Path, destination: Path) -> None:
    activations = quantization.QuantType.QUInt8
    quantization.quantize_static(
        source, destination, _Calibration(source), form, activation_type=activations, **_weights(model)
    )


RECIPES: dict[str, Callable[[Model, Path, Path], None]] = {
    "int8_dynamic": _int8_dynamic,
    "int8_qdq": partial(_int8_static, quantization.QuantFormat.QDQ),
    "int8_qlinear": partial(_int8_static, quantization.QuantFormat.QOperator),
}
