from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ingot import _core
from ingot._options import warn
from ingot._report import Report, terminal_width
from ingot._types import AnyPath, Array, native_path


@dataclass(frozen=True)
class Parameter:
    """An input or an output. `dtype` is NumPy's name for it, and a string in `shape` is a symbolic size."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype}[{', '.join(map(str, self.shape))}]"


def _parameters(natives: list[_core.Parameter]) -> list[Parameter]:
    return [Parameter(native.name, native.dtype, tuple(native.shape)) for native in natives]


class Executable:
    """A compiled model, from `compile` or `load`. It never changes, and any number of machines may share it.

    It pickles. Where a method takes a `function`, the default is the first, which is an ONNX model's own.
    """

    def __init__(self, native: _core.Executable) -> None:
        self._native = native

    @property
    def target(self) -> str:
        return self._native.target

    @property
    def functions(self) -> list[str]:
        return self._native.functions

    def inputs(self, function: str | None = None) -> list[Parameter]:
        return _parameters(self._native.inputs(function or self.functions[0]))

    def outputs(self, function: str | None = None) -> list[Parameter]:
        return _parameters(self._native.outputs(function or self.functions[0]))

    def sample_inputs(
        self, dims: Mapping[str, int] | None = None, function: str | None = None
    ) -> dict[str, Array]:
        """The inputs that `ingot bench` makes up, with these symbolic sizes."""
        return self._native.sample_inputs(function or self.functions[0], dims or {})

    def inspect(self) -> Report:
        """What `ingot inspect` reports: the target, the sizes, and what became of each ONNX node."""
        return Report(*_core.inspect(self._native))

    def node_table(self) -> str:
        """What became of each ONNX node, as a table."""
        return _core.node_table(self._native, terminal_width())

    def precision_table(self) -> str:
        """What `max_error` chose for each ONNX node, as a table. Empty if there was no such budget."""
        return _core.precision_table(self._native, terminal_width())

    def memory_plan(self) -> str:
        """Where the intermediate values lie, as a table."""
        return _core.memory_plan(self._native, terminal_width())

    def fused_graph(self) -> str:
        """The kernels and what flows between them, in Graphviz's DOT."""
        return _core.fused_graph(self._native)

    def disassemble(self) -> str:
        """The bytecode, as text."""
        return self._native.disassemble()

    def save(self, path: AnyPath) -> None:
        """Writes an artifact, whole or not at all."""
        self._native.save(native_path(path))

    def to_bytes(self) -> bytes:
        """What `save` would write."""
        return self._native.to_bytes()

    def __reduce__(self) -> tuple[Any, ...]:
        return load, (self.to_bytes(),)

    def __repr__(self) -> str:
        signatures = (
            f"{name}({', '.join(map(str, self.inputs(name)))}) -> ({', '.join(map(str, self.outputs(name)))})"
            for name in self.functions
        )
        return f"<ingot.Executable for {self.target}: {'; '.join(signatures)}>"


def load(artifact: AnyPath | bytes | bytearray | memoryview, *, mapped: bool = False) -> Executable:
    """Reads an artifact from a file or bytes. It holds machine code: run only those that you trust.

    Args:
        mapped: Maps the file and does not copy it, which is quicker and lets processes share the weights.
            Nobody may then write into the file, as `cp` does. Renaming another over it is safe.
    """
    if isinstance(artifact, bytes | bytearray | memoryview):
        if mapped:
            raise _core.Error("only a file can be mapped, and this artifact is given as bytes")
        return Executable(_core.load_from_memory(bytes(artifact)))
    return Executable(_core.load(native_path(artifact), mapped=mapped))


def inspect(path: AnyPath) -> Report:
    """Describes an artifact, an ONNX file or a tuning database, as `ingot inspect` does."""
    return Report(*_core.inspect_file(native_path(path), terminal_width(), warn))
