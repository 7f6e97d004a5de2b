"""Models that are long, or that describe far more than they hold, compiled within tight limits."""

import resource

import numpy as np
import onnx
import pytest

from models.bench.long_graphs import SHAPES, long_model
from tests.frontend.text_models import parse, run_onnxruntime

pytestmark = pytest.mark.unsanitized

NODES = 2000
# A function that called itself for each node would need several times as much. Threads get the same.
STACK_BYTES = 256 << 10
MEMORY_BYTES = 1 << 30


def set_limits():
    resource.setrlimit(resource.RLIMIT_STACK, (STACK_BYTES, STACK_BYTES))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))


def compile_within_limits(ingot, model, folder):
    onnx.save(model, folder / "model.onnx")
    ingot("compile", folder / "model.onnx", "-o", folder / "model.ingot", preexec_fn=set_limits)
    return folder / "model.ingot"


def run(ingot, artifact, inputs):
    options = []
    for name, array in inputs.items():
        np.save(artifact.with_name(f"{name}.npy"), array)
        options += ["--input", f"{name}={name}.npy"]
    ingot("run", artifact, *options, "--output-dir", ".", cwd=artifact.parent)
    count = len(list(artifact.parent.glob("output_*.npy")))
    return [np.load(artifact.with_name(f"output_{index}.npy")) for index in range(count)]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_long_graph_compiles_on_a_small_stack(ingot, tmp_path, shape):
    model = long_model(shape, NODES)
    generator = np.random.default_rng(0)
    inputs = {
        value.name: generator.standard_normal(
            [
                size.dim_value or {"n": 3, "m": 20}[size.dim_param]
                for size in value.type.tensor_type.shape.dim
            ],
            np.float32,
        )
        for value in model.graph.input
    }
    outputs = run(ingot, compile_within_limits(ingot, model, tmp_path), inputs)
    for actual, expected in zip(outputs, run_onnxruntime(model, inputs), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, strict=True)


DOUBLINGS = " ".join(f"t{i + 1} = Concat <axis = 0> (t{i}, t{i})" for i in range(30))
# Each describes a constant of gigabytes or more, whose last three elements follow.
HUGE_CONSTANTS = {
    "constant_of_shape": ("huge = ConstantOfShape <value = int64[1] {7}> (count)", [7, 7, 7]),
    "expand": ("huge = Expand(one, count)", [1, 1, 1]),
    "range": ("huge = Range(one, count, one)", [2**40 - 3, 2**40 - 2, 2**40 - 1]),
    "tile": ("huge = Tile(t0, count)", [6, 5, 6]),
    "doubling": (f"{DOUBLINGS} huge = Identity(t30)", None),
}


@pytest.mark.parametrize(("nodes", "expected"), HUGE_CONSTANTS.values(), ids=HUGE_CONSTANTS)
def test_a_huge_constant_is_not_folded(ingot, tmp_path, nodes, expected):
    model = parse(f"""(int64[3] at) => (y) <int64[1] count = {{{2**40}}}, int64[1] one = {{1}},
                                            int64[2] t0 = {{5, 6}}> {{ {nodes} y = Gather(huge, at) }}""")
    artifact = compile_within_limits(ingot, model, tmp_path)
    assert artifact.stat().st_size < 1 << 28
    if expected:
        assert run(ingot, artifact, {"at": np.array([-3, -2, -1])})[0].tolist() == expected


@pytest.mark.parametrize(
    "text",
    [
        """() => (y) <float[1,1,1] x = {1}> {
            y = MaxPool <kernel_shape = [1000000000], pads = [500000000, 501000000]> (x)
        }""",
        """() => (y) <float[1,1,1,1] x = {1}, float[1,4] box = {0, 0, 1e9, 1e9}, int64[1] image = {0}> {
            y = RoiAlign(x, box, image)
        }""",
    ],
    ids=["long_window", "loop_over_data"],
)
def test_endless_work_on_constants_is_left_to_the_run(ingot, tmp_path, text):
    artifact = compile_within_limits(ingot, parse(text), tmp_path)
    assert "launch" in ingot("inspect", artifact, "--bytecode").stdout
