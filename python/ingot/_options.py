import operator
import warnings
from collections.abc import Iterable, Mapping, Sequence

from ingot import _core
from ingot._types import AnyPath, native_path


def warn(message: str) -> None:
    """For the extension to call. The warning points at the user's call of the function that called that."""
    warnings.warn(message, RuntimeWarning, stacklevel=3)


def random_keys(seed: int | None) -> _core.RandomKeys:
    return _core.RandomKeys(None if seed is None else operator.index(seed) % 2**64)


def compile_options(
    target: str,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    dims: Mapping[str, int] | None = None,
    objects: Iterable[AnyPath] = (),
    database: AnyPath | None = None,
    threads: int = 0,
    cublas: bool = True,
    tf32: bool = False,
    precision: str = "float32",
) -> _core.CompileOptions:
    """The options that everything which compiles has in common."""
    if threads < 0:
        raise _core.Error(f"the number of threads cannot be {threads}")
    options = _core.CompileOptions()
    options.target = target
    options.shapes = shapes or {}
    options.dims = dims or {}
    options.objects = list(map(native_path, objects))
    options.database = native_path(database or "")
    options.threads = threads
    options.cublas = cublas
    options.tf32 = tf32
    options.precision = precision
    options.warn = warn
    return options
