import threading

from ingot import _core
from ingot._executable import Executable, _parameters
from ingot._machine import VirtualMachine
from ingot._types import Array, Inputs


class KeyValueCache:
    """The keys and values of a decoder's tokens so far, which grow in place.

    It feeds each `present` output to the `past` input that it extends. `inputs` and `outputs` are the model's
    others. Room for `capacity` tokens is set aside in the first run, and more as it is needed.
    """

    def __init__(self, executable: Executable, capacity: int = 0) -> None:
        if not isinstance(executable, Executable):
            raise TypeError(f"expected an Executable, not {type(executable).__name__}")
        self._native = _core.KeyValueCache(executable._native, capacity)
        self._turn = threading.Lock()
        self.inputs = _parameters(self._native.inputs)
        self.outputs = _parameters(self._native.outputs)

    @property
    def length(self) -> int:
        with self._turn:
            return self._native.length

    def run(self, machine: VirtualMachine, inputs: Inputs) -> dict[str, Array]:
        """Runs the model on the tokens so far and these inputs. If that fails, the cache is as it was."""
        with self._turn:
            return self._native.run(machine._native, dict(inputs))

    def truncate(self, length: int) -> None:
        """Forgets all but the first tokens."""
        with self._turn:
            self._native.truncate(length)

    def arrays(self) -> dict[str, Array]:
        """A copy of the contents, as the inputs of an ordinary run. It is empty before the first run."""
        with self._turn:
            return self._native.arrays()

    def assign(self, arrays: Inputs) -> None:
        """The reverse of `arrays`. With both, you can save a prompt's cache or reorder a search's beams."""
        with self._turn:
            self._native.assign(dict(arrays))
