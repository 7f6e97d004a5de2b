"""Pools that are reduced one axis at a time, against whole windows in NumPy."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
from onnx import helper


@dataclass
class Pool:
    """Symbolic sizes run at each of `SIZES`."""

    operator: str
    dtype: str
    shape: list
    kernel_shape: list
    pads: list
    strides: list | None = None
    dilations: list | None = None
    ceil_mode: int = 0
    count_include_pad: int = 0

    def __str__(self):
        return f"{self.operator} {self.dtype}{self.shape} {self.kernel_shape}"

    def model(self):
        names = ["kernel_shape", "pads", "strides", "dilations", "ceil_mode", "count_include_pad"]
        attributes = {name: getattr(self, name) for name in names if getattr(self, name)}
        element = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        graph = helper.make_graph(
            [helper.make_node(self.operator, ["x"], ["y"], **attributes)],
            "pool",
            [helper.make_tensor_value_info("x", element, self.shape)],
            [helper.make_empty_tensor_value_info("y")],
        )
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 22)])

    def windows(self, axis, extent):
        """For each position along an axis, its cells in the input, and how many lie in the padded input."""
        before, after = self.pads[axis], self.pads[axis + len(self.kernel_shape)]
        stride = self.strides[axis] if self.strides else 1
        cells = np.arange(self.kernel_shape[axis]) * (self.dilations[axis] if self.dilations else 1)
        end = extent + after - cells[-1]
        starts = range(-before, min(end + stride - 1, extent) if self.ceil_mode else end, stride)
        windows = [start + cells for start in starts]
        return [(at[(at >= 0) & (at < extent)], np.sum(at < extent + after)) for at in windows]

    def expected(self, x):
        axes = [self.windows(axis, extent) for axis, extent in enumerate(x.shape[2:])]
        y = np.empty([*x.shape[:2], *map(len, axes)], x.dtype)
        for position in np.ndindex(y.shape[2:]):
            cells, padded = zip(*(axis[at] for axis, at in zip(axes, position, strict=True)), strict=True)
            window = x[:, :, *np.ix_(*cells)].reshape(*x.shape[:2], -1).astype(np.float64)
            if self.operator == "MaxPool":
                y[:, :, *position] = window.max(-1)
            elif self.operator == "LpPool":
                y[:, :, *position] = np.linalg.norm(window, axis=-1)
            else:
                count = np.prod(padded) if self.count_include_pad else window.shape[-1]
                y[:, :, *position] = window.sum(-1) / count
        return y


SIZES = [{"N": 2, "C": 5, "H": 19, "W": 30}, {"N": 1, "C": 17, "H": 14, "W": 13}]
POOLS = [
    Pool("MaxPool", "float32", [2, 19, 15, 17], [5, 7], [2, 3, 1, 0]),
    Pool("MaxPool", "float32", ["N", 1, "H", "W"], [9, 9], [4, 1, 2, 4], strides=[2, 2], ceil_mode=1),
    Pool("MaxPool", "float16", [1, 3, 18, 37], [5, 5], [4, 2, 4, 2], dilations=[2, 1]),
    Pool("MaxPool", "int8", ["N", "C", "H", "W"], [5, 5], [2] * 4),
    Pool("MaxPool", "uint8", [1, 2, 1, 40], [7, 7], [3] * 4),
    Pool("MaxPool", "float64", [1, 4, 9, 7, 11], [7, 1, 7], [3, 0, 3] * 2, strides=[1, 2, 1]),
    Pool("AveragePool", "float32", ["N", 9, "H", "W"], [7, 7], [3, 2, 1, 3], [2, 1], [2, 1], ceil_mode=1),
    Pool("AveragePool", "float32", [1, 3, 20, 22], [9, 9], [3] * 4, [2, 2], ceil_mode=1, count_include_pad=1),
    Pool("AveragePool", "float16", [1, 8, 6, 7, 8], [5, 3, 5], [2, 1, 2] * 2),
    Pool("LpPool", "float32", [1, 8, 12, 12], [5, 5], [2] * 4),
]


def draw(shape, dtype, generator):
    if np.dtype(dtype).kind != "f":
        return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    # Mostly negative, so that padding which counted as zero would show in a maximum.
    x = (generator.standard_normal(shape) - 2).astype(dtype)
    x.flat[generator.choice(x.size, 3, replace=False)] = [np.nan, np.inf, -np.inf]
    return x


@pytest.mark.parametrize("pool", POOLS, ids=str)
def test_passes_give_what_whole_windows_do(compiled, ingot, pool):
    program = compiled(pool.model())
    schedules = json.loads(ingot("inspect", program.artifact, "--json").stdout)["schedules"]
    names = {line.split(":")[0] for lines in schedules.values() for line in lines}
    assert "separable_pool" in names
    assert "refused" not in names
    generator = np.random.default_rng(0)
    for sizes in SIZES:
        x = draw([sizes.get(size, size) for size in pool.shape], pool.dtype, generator)
        with np.errstate(invalid="ignore"):
            expected = pool.expected(x)
        tolerance = 0 if pool.operator == "MaxPool" else 1e-3 if pool.dtype == "float16" else 1e-5
        np.testing.assert_allclose(program(x=x)[0], expected, tolerance, strict=True)
