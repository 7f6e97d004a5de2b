"""ONNX's sequences, maps and optionals, which a compiled model takes and gives as several tensors each.

docs/operators.md gives the convention.
"""

import math
from collections.abc import Container, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ingot import _core
from ingot._session.errors import InvalidArgument
from ingot._tensor import Tensor
from ingot._types import Array

FedShapes: TypeAlias = tuple[tuple[str, tuple[int, ...]], ...]
_LARGEST_RANK = 8


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name not in np.sctypeDict:
        import ml_dtypes  # noqa: F401  It gives NumPy the names of its types.
    return np.dtype(name)


def _zeros(shape: Sequence[int], dtype: str) -> Array:
    return np.zeros(shape, numpy_dtype(dtype))


def shapes_of(feed: Mapping[str, Any], sequences: Container[str]) -> FedShapes:
    """Those of the inputs that are present. For a sequence it is its first item's, if all have that rank."""
    shapes = []
    for name, value in feed.items():
        if type(value) is np.ndarray and type(name) is str and name not in sequences:  # The quick way.
            shapes.append((name, value.shape))
        elif value is not None and (shape := _shape_of_input(name, value, sequences)) is not None:
            shapes.append((name, shape))
    return tuple(shapes)


def _shape_of_input(name: str, value: Any, sequences: Container[str]) -> tuple[int, ...] | None:
    if not isinstance(name, str):
        raise InvalidArgument(f"the name of an input is {name!r}, not a string")
    if isinstance(value, dict):
        return (len(value),)
    try:
        if name not in sequences:
            return _shape(value)
        items = [_shape(item) for item in value] if isinstance(value, list | tuple) else []
    except MemoryError:
        raise
    except Exception as error:
        raise InvalidArgument(f'input "{name}": {error}') from None
    return items[0] if len({len(item) for item in items}) == 1 else None


def _shape(value: Any) -> tuple[int, ...]:
    return tuple(value.shape if isinstance(getattr(value, "shape", None), tuple) else Tensor(value).shape)


def flatten(
    feed: Mapping[str, Any],
    composites: Sequence[_core.DeclaredParameter],
    types: Mapping[str, _core.Parameter],
) -> dict[str, Any]:
    """Replaces the sequences, maps and optionals with their tensors, whose `types` are by name."""
    tensors = dict(feed)
    for declared in composites:
        name = declared.name
        value = feed.get(name)
        if declared.key_dtype:
            if not isinstance(value, dict):
                raise _core.Error(f'input "{name}" is a map, and takes a dict, not {type(value).__name__}')
            tensors[name], tensors[f"{name}.keys"] = list(value.values()), list(value)
            continue
        if declared.is_optional:
            tensors[f"{name}.is_present"] = value is not None
        elif value is None:
            raise _core.Error(f'input "{name}" (a sequence) is missing')
        if declared.is_sequence:
            tensors[name], tensors[f"{name}.shapes"] = _pack(
                name, [] if value is None else value, types[name].dtype
            )
        elif value is None:
            # A symbol that other inputs have must get their size.
            sizes = {
                symbol: size
                for other in types.values()
                if feed.get(other.name) is not None and f"{other.name}.shapes" not in types
                for symbol, size in zip(other.shape, _shape(feed[other.name]), strict=False)
            }
            shape = [size if isinstance(size, int) else sizes.get(size, 0) for size in types[name].shape]
            tensors[name] = _zeros(shape, types[name].dtype)
    return tensors


def _pack(name: str, items: Any, dtype: str) -> tuple[Array, Array]:
    if not isinstance(items, list | tuple):
        raise _core.Error(
            f'input "{name}" is a sequence, and takes a list of arrays, not {type(items).__name__}'
        )
    arrays = [np.asarray(item, object if dtype == "object" else None) for item in items]
    shapes = np.full((len(arrays), _LARGEST_RANK), -1, np.int64)
    for row, array in zip(shapes, arrays, strict=True):
        if array.dtype.name != dtype or array.ndim > _LARGEST_RANK:
            raise _core.Error(
                f'input "{name}" takes items of {dtype} with at most {_LARGEST_RANK} axes, '
                f"not {array.dtype.name}{list(array.shape)}"
            )
        row[: array.ndim] = array.shape
    return np.concatenate([_zeros([0], dtype), *(array.ravel() for array in arrays)]), shapes


def unflatten(tensors: Mapping[str, Array], name: str, declared_names: Sequence[str]) -> Any:
    """Puts an output together. It goes by the tensors, since a model need not declare its types."""

    def part(suffix: str) -> Array | None:
        return None if name + suffix in declared_names else tensors.get(name + suffix)

    if (keys := part(".keys")) is not None:
        return _zip_maps(keys, tensors[name])
    is_present, shapes = part(".is_present"), part(".shapes")
    if is_present is not None and not is_present:
        return None
    if shapes is None:
        return tensors[name]
    items, start = [], 0
    for row in shapes.tolist():
        shape = [size for size in row if size >= 0]
        # A copy, so that one small item does not keep all the others in memory.
        items.append(tensors[name][start : start + math.prod(shape)].reshape(shape).copy())
        start += math.prod(shape)
    return items


def _zip_maps(keys: Array, values: Array) -> dict[Any, Any] | list[dict[Any, Any]]:
    names = keys.tolist()
    if values.ndim == 1:
        return dict(zip(names, values.tolist(), strict=True))
    return _core.zip_maps(names, values)


def type_text(dtype: str, is_sequence: bool = False, is_optional: bool = False, key_dtype: str = "") -> str:
    """ONNX's spelling of a type, such as "seq(tensor(float))"."""
    renamed = {
        "object": "string",
        "float32": "float",
        "float64": "double",
        "float8_e8m0fnu": "float8e8m0",
        "float4_e2m1fn": "float4e2m1",
    }
    text = f"tensor({renamed.get(dtype, dtype.replace('_', ''))})"
    text = f"map({renamed.get(key_dtype, key_dtype)},{text})" if key_dtype else text
    text = f"seq({text})" if is_sequence else text
    return f"optional({text})" if is_optional else text
