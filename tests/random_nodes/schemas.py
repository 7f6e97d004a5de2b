"""ONNX's operator schemas and ONNX Runtime's, in one form."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import onnx
from onnxruntime.capi import _pybind_state

from tests.random_nodes.node import MICROSOFT

# Those that ONNX Runtime takes and gives as NumPy arrays.
DTYPES = {
    "tensor(float)": np.dtype(np.float32),
    "tensor(double)": np.dtype(np.float64),
    **{f"tensor({name})": np.dtype(name) for name in ("float16", "bool")},
    **{f"tensor({u}int{bits})": np.dtype(f"{u}int{bits}") for u in ("", "u") for bits in (8, 16, 32, 64)},
}


@dataclass
class Schema:
    domain: str
    operator: str
    attributes: dict[str, bool]
    """Whether each is required."""
    inputs: dict[str, str]
    """The name of each one's type."""
    is_variadic: bool
    output_counts: range
    dtypes: dict[str, list[np.dtype]]
    """What each name of a type allows."""


def converted(schema, type_of) -> Schema:
    dtypes = {name: [dtype] for name, dtype in DTYPES.items()}
    for constraint in schema.type_constraints:
        allowed = constraint.allowed_type_strs
        dtypes[constraint.type_param_str] = [dtype for name, dtype in DTYPES.items() if name in allowed]
    return Schema(
        schema.domain,
        schema.name,
        {name: attribute.required for name, attribute in sorted(schema.attributes.items())},
        {each.name: type_of(each) for each in schema.inputs},
        schema.max_input > len(schema.inputs),
        range(max(schema.min_output, 1), len(schema.outputs) + 1),
        dtypes,
    )


@cache
def microsoft_schemas() -> dict[str, Schema]:
    schemas = [each for each in _pybind_state.get_all_operator_schema() if each.domain == MICROSOFT]
    return {f"{MICROSOFT}.{each.name}": converted(each, lambda formal: formal.typeStr) for each in schemas}


@cache
def schema_of(operator: str, opset: int) -> Schema | None:
    """None if the opset lacks the operator."""
    if operator.startswith(MICROSOFT):
        return microsoft_schemas()[operator]
    if not onnx.defs.has(operator, opset, "") or onnx.defs.get_schema(operator, opset).deprecated:
        return None
    return converted(onnx.defs.get_schema(operator, opset), lambda formal: formal.type_str)
