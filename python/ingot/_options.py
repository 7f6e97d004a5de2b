import os
import warnings
from collections.abc import Iterable, Mapping, Sequence

from ingot import _core
from ingot._types import AnyPath


def compile_options(
    target: str,
    shapes: Mapping[str, Sequence[int]] | None = None,
    dims: Mapping[str, int] | None = None,
    objects: Iterable[AnyPath] = (),
    database: AnyPath | None = None,
    threads: int = 0,
) -> _core.CompileOptions:
    """The options that everything which compiles has in common."""
    options = _core.CompileOptions()
    options.target = target
    options.shapes = shapes or {}
    options.dims = dims or {}
    options.objects = [os.fspath(path) for path in objects]
    options.database = os.fspath(database or "")
    options.threads = threads
    options.warn = lambda message: warnings.warn(message, RuntimeWarning, stacklevel=3)
    return options
