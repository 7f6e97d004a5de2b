"""Ingot as an `onnx.backend`. It needs the onnx package.

outputs = ingot.backend.prepare(model).run([array])
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from ingot._core import Error
from ingot._session.options import SessionOptions
from ingot._session.session import InferenceSession

__all__ = ["Backend", "BackendRep", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]
_NEWEST_OPSETS = {"ai.onnx.ml": onnx.defs.onnx_ml_opset_version()}


class BackendRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._names = [each.name for each in session.get_inputs()]
        self._outputs = base.namedtupledict("Outputs", [each.name for each in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list in the model's order, a dict, or one array. The outputs go by position or by name."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) != len(self._names):
                raise Error(f"the number of inputs is {len(values)}, but the model takes {self._names}")
            inputs = dict(zip(self._names, values, strict=True))
        return self._outputs(*self._session.run(None, inputs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.split(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Compiles the model, with no cache. The keyword `threads` is as for a VirtualMachine."""
        if not cls.supports_device(device):
            raise Error(f'the backend runs on "CPU", not on "{device}"')
        options = SessionOptions(intra_op_num_threads=kwargs.get("threads", 0), cache_directory=None)
        return BackendRep(InferenceSession(model, options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Takes an array for each input that is not omitted. `opset_version` defaults to the newest."""
        names = [name for name in node.input if name]
        pairs = inputs.items() if isinstance(inputs, Mapping) else zip(names, inputs, strict=True)
        arrays = {name: np.asarray(array) for name, array in pairs}
        graph = onnx.helper.make_graph(
            [node],
            node.op_type,
            [
                onnx.helper.make_tensor_value_info(
                    name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
                )
                for name, array in arrays.items()
            ],
            [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        opsets = {
            node.domain: _NEWEST_OPSETS.get(node.domain, 1),
            "": kwargs.get("opset_version", onnx.defs.onnx_opset_version()),
        }
        imports = [onnx.helper.make_opsetid(domain, version) for domain, version in opsets.items()]
        return cls.prepare(onnx.helper.make_model(graph, opset_imports=imports), device, **kwargs).run(arrays)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
