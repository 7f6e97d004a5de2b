from collections.abc import Mapping, Sequence

from ingot import _core
from ingot._compile import native_model
from ingot._options import compile_options
from ingot._report import Report
from ingot._types import AnyPath, Inputs, OnnxModel, TensorLike, input_dict


class CheckReport(Report):
    """It is true if the check passed."""

    def __bool__(self) -> bool:
        return bool(self["passed"])


def check(
    model: OnnxModel,
    inputs: Inputs | None = None,
    *,
    references: Inputs | Sequence[TensorLike] = (),
    tolerance: float | None = None,
    target: str = "native",
    shapes: Mapping[str, Sequence[int]] | None = None,
    dims: Mapping[str, int] | None = None,
    sizes: Mapping[str, int] | None = None,
    database: AnyPath | None = None,
    threads: int = 0,
    cublas: bool = True,
    tf32: bool = False,
    precision: str = "float32",
) -> CheckReport:
    """Finds the first ONNX node at which the optimised program goes wrong, as `ingot check` does.

    Args:
        inputs: Those that are not given are made up, with `sizes` for the sizes that stay symbolic.
        references: What the outputs should be, as a list; or what any ONNX tensors should be, by name.
    """
    options = compile_options(
        target,
        shapes=shapes,
        dims=dims,
        database=database,
        threads=threads,
        cublas=cublas,
        tf32=tf32,
        precision=precision,
    )
    listed, named = ([], dict(references)) if isinstance(references, Mapping) else (list(references), {})
    native = native_model(model, options)
    return CheckReport(
        *_core.check(native, options, input_dict(inputs), sizes or {}, listed, named, tolerance)
    )
