"""Schedules and layouts that only larger tensors get, with static and with symbolic sizes."""

import numpy as np
import pytest
from onnx import numpy_helper

import ingot
from tests.frontend.text_models import parse, run_onnxruntime

IMAGE = {"x": (2, 19, 37, 45)}
# The shapes of the inputs, where those that start with "w" are weights, and the nodes.
CASES = {
    "transpose": ({"x": (3, 70, 531)}, "t = Transpose <perm = [0, 2, 1]> (x)  y = Relu(t)"),
    "transpose and add": ({"x": (530, 21), "z": (21, 530)}, "t = Transpose(x)  y = Add(t, z)"),
    "every third": ({"x": (50, 100, 3)}, "y = Transpose <perm = [2, 0, 1]> (x)"),
    "column sums": ({"x": (3, 333, 1101)}, "a = Constant <value_ints = [1]> ()  y = ReduceMean(x, a)"),
    "row by matrix": ({"x": (1, 131), "z": (131, 1030)}, "y = MatMul(x, z)"),
    "large right operand": ({"x": (9, 101), "z": (101, 90)}, "y = MatMul(x, z)"),
    "deep product": ({"x": (37, 9216), "w": (9216, 40)}, "y = MatMul(x, w)"),
    "column softmax": ({"x": (70, 150)}, "y = Softmax <axis = 0> (x)"),
    "column totals": ({"x": (2, 9, 300)}, "a = Constant <value_int = 1> ()  y = CumSum <reverse = 1> (x, a)"),
    "many parts": ({"x": (7, 21), "z": (7, 2)}, "y = Concat <axis = 1> (x, z, z, x, z, x, x, z, x, z)"),
    "mirror": (
        IMAGE,
        'p = Constant <value_ints = [0, 0, 2, 9, 0, 0, 1, 11]> ()  y = Pad <mode = "reflect"> (x, p)',
    ),
    "planes": (IMAGE, "y = MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (x)"),
    "strips": (
        {"x": (1, 1, 131, 77)},
        "y = AveragePool <kernel_shape = [3, 3], strides = [1, 2], pads = [1, 1, 1, 1]> (x)",
    ),
    "one channel": ({"x": (2, 1, 70, 45), "w": (1, 1, 3, 5)}, "y = Conv <pads = [1, 2, 1, 2]> (x, w)"),
    "winograd": ({"x": (1, 32, 24, 24), "w": (32, 32, 3, 3)}, "y = Conv <pads = [1, 1, 1, 1]> (x, w)"),
    "three channels": (
        {"x": (2, 3, 70, 45), "w": (3, 1, 3, 3)},
        "y = Conv <group = 3, pads = [1, 1, 1, 1]> (x, w)",
    ),
    "dilated": (
        IMAGE | {"w": (20, 19, 3, 3)},
        "y = Conv <dilations = [24, 14], pads = [24, 14, 24, 14]> (x, w)",
    ),
    "dilated past the image": (
        IMAGE | {"w": (20, 19, 3, 3)},
        "y = Conv <dilations = [40, 40], pads = [40, 38, 40, 42]> (x, w)",
    ),
    "resize between convolutions": (
        IMAGE | {"w": (19, 19, 1, 1)},
        """c = Conv(x, w)  s = Constant <value_floats = [1.0, 1.0, 2.0, 0.5]> ()
           r = Resize <mode = "cubic"> (c, , s)  y = Conv(r, w)""",
    ),
    "few queries": (
        {"q": (3, 2, 32), "k": (3, 300, 32), "v": (3, 300, 24)},
        "t = Transpose <perm = [0, 2, 1]> (k)  s = MatMul(q, t)  p = Softmax(s)  y = MatMul(p, v)",
    ),
}


@pytest.mark.parametrize("is_symbolic", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnxruntime(name, is_symbolic):
    shapes, nodes = CASES[name]
    random = np.random.default_rng(0)
    feed = {value: random.standard_normal(shape, np.float32) for value, shape in shapes.items()}
    weights = [numpy_helper.from_array(feed.pop(value), value) for value in shapes if value.startswith("w")]
    prefix = "n" if is_symbolic else ""
    inputs = [
        f"float[{','.join(f'{prefix}{size}' for size in x.shape)}] {value}" for value, x in feed.items()
    ]
    model = parse(f"({', '.join(inputs)}) => (y) {{ {nodes} }}")
    model.graph.initializer.extend(weights)
    (expected,) = run_onnxruntime(model, feed)
    executable = ingot.compile(model.SerializeToString())
    assert "refused" not in str(executable.inspect())
    results = [ingot.VirtualMachine(executable, threads).run(feed)["y"] for threads in (1, 2)]
    np.testing.assert_allclose(results[0], expected, 0, 1e-5 * np.abs(expected).max())
    np.testing.assert_array_equal(*results)


def test_winograd_takes_float16():
    random = np.random.default_rng(0)
    x, w = (random.standard_normal(shape).astype(np.float16) for shape in [(1, 32, 30, 30), (32, 32, 3, 3)])
    models = [parse(f"({name}[1,32,30,30] x) => (y) {{ y = Conv(x, w) }}") for name in ("float16", "float")]
    for model, dtype in zip(models, (np.float16, np.float32), strict=True):
        model.graph.initializer.append(numpy_helper.from_array(w.astype(dtype), "w"))
    executable = ingot.compile(models[0].SerializeToString())
    assert "winograd" in str(executable.inspect())
    (expected,) = run_onnxruntime(models[1], {"x": x.astype(np.float32)})
    np.testing.assert_allclose(ingot.VirtualMachine(executable).run({"x": x})["y"], expected, 2**-11, 1e-3)
