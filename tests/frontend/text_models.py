"""Models in ONNX's text syntax, and their comparison with another implementation on random inputs."""

from dataclasses import dataclass, field

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

# Each case runs at both of these, from one artifact.
SIZES = [{"N": 2, "L": 5, "H": 7, "W": 9}, {"N": 1, "L": 11, "H": 12, "W": 6}]


def parse(text, opset=21):
    """Takes a main graph without its name, and then any local functions."""
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1, "local" : 1]>'
    return onnx.parser.parse_model(f"{header} main {text}")


def run_onnxruntime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def run_reference(model, inputs):
    return ReferenceEvaluator(model).run(None, inputs)


@dataclass
class Case:
    """Inputs whose names start with "w" become weights. Floats are normal, and integers lie in `integers`."""

    name: str
    text: str
    opset: int = 21
    integers: tuple = (0, 3)
    oracle: object = run_onnxruntime
    tolerance: float = 1e-4
    given: dict = field(default_factory=dict)

    def draw(self, declaration, sizes, generator):
        kind = declaration.type.tensor_type
        dtype = helper.tensor_dtype_to_np_dtype(kind.elem_type)
        if declaration.name in self.given:
            return np.array(self.given[declaration.name], dtype)
        shape = [sizes[size.dim_param] if size.dim_param else size.dim_value for size in kind.shape.dim]
        if dtype.kind == "b":
            return np.array(generator.random(shape) < 0.6)
        if dtype.kind in "iu":
            return np.array(generator.integers(*self.integers, shape), dtype)
        return np.array(generator.standard_normal(shape), dtype)

    def check(self, compiled):
        generator = np.random.default_rng(0)
        model = parse(self.text, self.opset)
        graph = model.graph
        for weight in [value for value in graph.input if value.name.startswith("w")]:
            graph.initializer.append(numpy_helper.from_array(self.draw(weight, {}, generator), weight.name))
            graph.input.remove(weight)
        program = compiled(model)
        for sizes in SIZES:
            inputs = {value.name: self.draw(value, sizes, generator) for value in graph.input}
            for actual, expected in zip(program(**inputs), self.oracle(model, inputs), strict=True):
                assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
                if actual.dtype.kind in "biu":
                    np.testing.assert_array_equal(actual, expected)
                else:
                    np.testing.assert_allclose(actual, expected, self.tolerance, self.tolerance)


def name_of(case):
    return case.name
