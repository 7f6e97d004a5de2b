"""Reads ONNX Runtime's own options, which come from a program that changed only its InferenceSession.

Much that is put into them cannot be read back. So ONNX Runtime is given them with tiny models that have the
names of the real one, and shows there what they would do to it.
"""

import contextlib
import dataclasses
import importlib
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from ingot._session.errors import InvalidArgument
from ingot._session.options import (
    DATA_FOLDER_ENTRY,
    NEUTRAL_ENTRIES,
    RunOptions,
    SessionOptions,
    require_honoured,
)
from ingot._session.providers import CPU_PROVIDER
from ingot._session.source import ModelSource

# Makes one of ONNX Runtime's sessions of a model, with the options in question.
Probe: TypeAlias = Callable[[bytes | Path], Any]
_FLOAT = 1
_options_in_use = threading.Lock()


def read_session_options(foreign: Any, source: ModelSource) -> SessionOptions:
    """Ingot's options to the same effect on this model."""
    make_session = _session_maker(foreign, "SessionOptions")
    options = SessionOptions()
    for each in dataclasses.fields(options):
        if each.init and hasattr(foreign, each.name):
            setattr(options, each.name, getattr(foreign, each.name))
    for key in [*NEUTRAL_ENTRIES, DATA_FOLDER_ENTRY]:
        with contextlib.suppress(RuntimeError):  # There is no such entry.
            options.add_session_config_entry(key, foreign.get_session_config_entry(key))
    require_honoured(options, source.declaration)  # First, since a probe would act on the entries.
    names = sorted(source.initializer_names())

    def probe(model: bytes | Path) -> Any:
        return make_session(model, foreign)

    with _probing(foreign):
        _read_free_dimensions(options, source, probe)
        _read_initializers(options, names, probe)
        if source.declaration.data_files:
            _refuse_files_in_memory(probe)
    return options


class AdapterDetector:
    """An adapter in ONNX Runtime's own RunOptions would feed initializers, and cannot be read back."""

    def __init__(self) -> None:
        self._probe: Any = None

    def refuse_adapters(self, foreign: Any) -> None:
        if self._probe is None:
            self._probe = _session_maker(foreign, "RunOptions")(initializers_model(["nothing"]), None)
        try:
            self._probe.run(None, {}, foreign)
        except Exception as error:
            if not foreign.terminate:
                raise InvalidArgument(
                    f"add_active_adapter is not supported: feed the adapter's parameters as inputs ({error})"
                ) from None


def is_foreign(options: object) -> bool:
    return options is not None and not isinstance(options, SessionOptions | RunOptions)


def _session_maker(foreign: object, kind: str) -> Callable[[bytes | Path, Any], Any]:
    # By way of the class, since the name "onnxruntime" may stand for Ingot by now.
    modules = [each.__module__ for each in type(foreign).__mro__ if each.__name__ == kind]
    if not modules or not modules[-1].endswith("onnxruntime_pybind11_state"):
        raise TypeError(f"expected a {kind}, not {type(foreign).__name__}")
    module = importlib.import_module(f"{modules[-1].rpartition('.')[0]}.onnxruntime_inference_collection")
    return lambda model, options: module.InferenceSession(model, options, [CPU_PROVIDER], enable_fallback=0)


@contextlib.contextmanager
def _probing(foreign: Any) -> Iterator[None]:
    """Keeps the probes from writing the files that the options ask for."""
    with _options_in_use:
        before = foreign.enable_profiling, foreign.optimized_model_filepath
        foreign.enable_profiling, foreign.optimized_model_filepath = False, ""
        try:
            yield
        except Exception as error:
            raise InvalidArgument(
                "ONNX Runtime's SessionOptions hold something that cannot be read back from them, such as "
                f"external initializers: use ingot.SessionOptions ({error})"
            ) from None
        finally:
            foreign.enable_profiling, foreign.optimized_model_filepath = before


def _read_free_dimensions(options: SessionOptions, source: ModelSource, probe: Probe) -> None:
    declaration = source.declaration
    inputs = declaration.inputs + declaration.defaulted_inputs
    names = sorted({size for each in inputs for size in each.shape or [] if isinstance(size, str)} - {""})
    denotations = sorted({each for axes in declaration.denotations.values() for each in axes} - {""})
    sizes = probe(_dimensions_model(names, denotations)).get_inputs()[0].shape
    for name, size in zip(names, sizes, strict=False):
        if isinstance(size, int):
            options.add_free_dimension_override_by_name(name, size)
    for denotation, size in zip(denotations, sizes[len(names) :], strict=True):
        if isinstance(size, int):
            options.add_free_dimension_override_by_denotation(denotation, size)


def _read_initializers(options: SessionOptions, names: list[str], probe: Probe) -> None:
    if names:
        for name, value in zip(names, probe(initializers_model(names)).run(None, {}), strict=True):
            if value.shape != _MARK_SHAPE:
                options.add_initializer(name, value)


def _refuse_files_in_memory(probe: Probe) -> None:
    """If there are any, ONNX Runtime looks among them for this tensor's file, which is the probe's own."""
    tensor = _empty_tensor("x") + _field(13, _field(1, "location") + _field(2, "probe.onnx")) + _field(14, 1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "probe.onnx")
        path.write_bytes(_model(_field(5, tensor) + _field(12, _field(1, "x"))))
        probe(path)


# The probes are encoded here, by the field numbers of onnx.proto, since that package may be missing.

_MARK_SHAPE = (0, 7, 0)


def initializers_model(names: Iterable[str]) -> bytes:
    """Each is empty, has a shape that no weight has, and is an output."""
    return _model(b"".join(_field(5, _empty_tensor(name)) + _field(12, _field(1, name)) for name in names))


def _dimensions_model(names: Iterable[str], denotations: Iterable[str]) -> bytes:
    """Its input has an axis for each, and is its output."""
    axes = [*(_field(2, name) for name in names), *(_field(3, denotation) for denotation in denotations)]
    tensor_type = _field(1, _FLOAT) + _field(2, b"".join(_field(1, axis) for axis in axes))
    return _model(_field(11, _field(1, "x") + _field(2, _field(1, tensor_type))) + _field(12, _field(1, "x")))


def _empty_tensor(name: str) -> bytes:
    return b"".join(_field(1, size) for size in _MARK_SHAPE) + _field(2, _FLOAT) + _field(8, name)


def _model(graph: bytes) -> bytes:
    ir_version, opset = _field(1, 8), _field(8, _field(2, 17))
    return ir_version + _field(7, _field(2, "probe") + graph) + opset


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    contents = value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(contents)) + contents


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
