import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from ingot import _core
from ingot._executable import Executable
from ingot._options import random_keys
from ingot._profile import Profile
from ingot._tensor import Tensor
from ingot._types import Array, Inputs, TensorLike, input_dict


@dataclass(frozen=True)
class Latency:
    median_ms: float
    min_ms: float
    p90_ms: float
    runs: int
    device_median_ms: float | None = None
    """By a GPU's own clock, without transfers."""

    @classmethod
    def _from_native(cls, native: _core.Latency) -> Self:
        return cls(native.median_ms, native.min_ms, native.p90_ms, native.runs, native.device_median_ms)


class VirtualMachine:
    """Runs an executable. Python threads that share one take turns; for runs at once, give each its own.

    `threads` counts the caller, and 0 means one for each available CPU. `gpu` and `outputs_on_device` concern
    only an executable for CUDA. With a `seed`, random operators that have none repeat too.
    """

    def __init__(
        self,
        executable: Executable,
        threads: int = 0,
        *,
        gpu: int = 0,
        outputs_on_device: bool = False,
        seed: int | None = None,
    ) -> None:
        if not isinstance(executable, Executable):
            raise TypeError(
                f"expected an Executable from ingot.compile or ingot.load, not {type(executable).__name__}"
            )
        self.executable = executable
        self._remake = functools.partial(
            VirtualMachine, executable, threads, gpu=gpu, outputs_on_device=outputs_on_device, seed=seed
        )
        self._native = _core.VirtualMachine(
            executable._native, threads, gpu, outputs_on_device, random_keys(seed)
        )
        self._first = executable.functions[0]

    @property
    def threads(self) -> int:
        return self._native.threads

    def run(self, inputs: Inputs, function: str | None = None) -> dict[str, Array]:
        """Returns the outputs by name, in the model's order. They are yours to keep and to change."""
        return self._native.run(input_dict(inputs), function or self._first, True, None)

    def run_tensors(self, inputs: Inputs, function: str | None = None) -> dict[str, Tensor]:
        """Like `run`, but leaves the outputs wherever the machine puts them."""
        outputs = self._native.run(input_dict(inputs), function or self._first, False, None)
        return {name: Tensor(tensor) for name, tensor in outputs.items()}

    def run_into(
        self, inputs: Inputs, outputs: Mapping[str, TensorLike], function: str | None = None
    ) -> None:
        """Writes the results into your arrays, which must be row-major and of just the right types."""
        names = [output.name for output in self.executable._native.outputs(function or self._first)]
        if set(outputs) != set(names):
            raise _core.Error(f"the model's outputs are {names}, but arrays are given for {list(outputs)}")
        self._native.run_into(input_dict(inputs), [outputs[name] for name in names], function or self._first)

    def cancel(self) -> None:
        """Makes the run that is under way raise Cancelled, and every later one until `resume`.

        Any thread may call it. Since it lasts, it is not lost if it comes just before a run starts.
        """
        self._native.cancel()

    def resume(self) -> None:
        """Undoes `cancel`."""
        self._native.resume()

    def time(
        self,
        inputs: Inputs | None = None,
        *,
        dims: Mapping[str, int] | None = None,
        runs: int | None = None,
        min_time: float | None = None,
        function: str | None = None,
    ) -> Latency:
        """Times whole runs as `ingot bench` does, and makes up the inputs that are not given."""
        options = _core.BenchmarkOptions(runs, min_time, function or self._first)
        return Latency._from_native(self._native.benchmark(input_dict(inputs), dims or {}, options))

    def profile(
        self,
        inputs: Inputs | None = None,
        *,
        dims: Mapping[str, int] | None = None,
        runs: int | None = None,
        min_time: float | None = None,
        roofline: bool = True,
        function: str | None = None,
    ) -> Profile:
        """Runs as `time` does, and times every kernel. `roofline` also measures this machine's limits."""
        options = _core.BenchmarkOptions(runs, min_time, function or self._first)
        return Profile(_core.Profile.take(self._native, input_dict(inputs), dims or {}, options, roofline))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._remake, ()
