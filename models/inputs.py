"""Seeded random inputs that look like what a model meets in use."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx

from models.common import ZooError

Array = npt.NDArray[Any]
Arrays = Mapping[str, Array]


def make_inputs(
    model: Path,
    dims: Mapping[str, int],
    *,
    vocabulary: int = 2,
    values: Mapping[str, Any] | None = None,
    shapes: Mapping[str, list[int]] | None = None,
) -> dict[str, Array]:
    """An array for each input: its entry in `values`, or one made up from its type and name.

    `shapes` serves the inputs whose axes have no names that `dims` could use.
    """
    graph = onnx.load(model, load_external_data=False).graph
    weights = {initializer.name for initializer in graph.initializer}
    random = np.random.default_rng(0)
    inputs = {}
    for value in graph.input:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        if values and value.name in values:
            inputs[value.name] = np.asarray(values[value.name], dtype, order="C")
        elif value.name not in weights:
            shape = shapes[value.name] if shapes and value.name in shapes else _shape(value, dims)
            made_up = _make_up(value.name, shape, dtype, vocabulary, random)
            inputs[value.name] = np.asarray(made_up, dtype)
    return inputs


def save_inputs(inputs: Arrays, folder: Path) -> dict[str, Path]:
    """Writes a .npy file for each input. The files are numbered, since an input's name can be any text."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {name: folder / f"input_{index}.npy" for index, name in enumerate(inputs)}
    for name, file in files.items():
        np.save(file, inputs[name])
    return files


def _shape(value: onnx.ValueInfoProto, dims: Mapping[str, int]) -> list[int]:
    shape = []
    for dim in value.type.tensor_type.shape.dim:
        if not dim.HasField("dim_value") and dim.dim_param not in dims:
            raise ZooError(f'input "{value.name}" needs a size for its dimension "{dim.dim_param}"')
        shape.append(dim.dim_value if dim.HasField("dim_value") else dims[dim.dim_param])
    return shape


def _make_up(
    name: str, shape: list[int], dtype: np.dtype[Any], vocabulary: int, random: np.random.Generator
) -> Array:
    if name.endswith("attention_mask"):
        # As in a padded batch: the first row is the longest, and none is empty.
        lengths = random.integers(1, shape[-1], size=shape[0], endpoint=True)
        lengths[0] = shape[-1]
        return np.arange(shape[-1]) < lengths[:, np.newaxis]
    if name == "token_type_ids":
        return np.broadcast_to(np.arange(shape[-1]) > shape[-1] // 2, shape).copy()
    if np.issubdtype(dtype, np.floating):
        return random.standard_normal(shape)
    return random.integers(0, 2 if dtype == np.bool_ else vocabulary, size=shape)
