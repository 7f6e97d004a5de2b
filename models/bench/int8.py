"""Times int8 beside float32 in Ingot: on this CPU, and with AVX2 alone, where exactness costs speed."""

import itertools
import platform
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from models import zoo
from models.artifact import compile_model
from models.bench.timing import ingot_timer, time_in_turn
from models.common import ZooError, progress, run_main
from models.inputs import Array, Arrays, make_inputs, save_inputs
from models.manifest import load_manifest

FORMS = ["float32", "8-bit weights", "7-bit weights"]
ZOO_MODELS = [
    ["resnet50", "resnet50_qdq", "resnet50_qdq_7bit"],
    ["minilm", "minilm_int8", "minilm_int8_7bit"],
]


def save_convolution(x: Array, weight: Array, path: Path) -> Path:
    operator = "Conv" if x.dtype == np.float32 else "ConvInteger"
    graph = helper.make_graph(
        [helper.make_node(operator, ["x", "w"], ["y"], pads=[1] * 6)],
        "convolution",
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [onnx.ValueInfoProto(name="y")],
        [numpy_helper.from_array(weight, "w")],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)
    return path


def exact_convolution(x: Array, weight: Array) -> Array:
    """In float64, which holds these sums exactly."""
    padded = np.pad(x[0], [(0, 0), (1, 1), (1, 1), (1, 1)]).astype(np.float64)
    total = np.zeros((len(weight), *x.shape[2:]))
    depth, height, width = x.shape[2:]
    for d, i, j in itertools.product(range(3), repeat=3):
        window = padded[:, d : d + depth, i : i + height, j : j + width]
        total += np.tensordot(weight[:, :, d, i, j].astype(np.float64), window, 1)
    return total[np.newaxis]


def print_row(label: str, target: str, cases: Mapping[Path, Arrays], expected: Mapping[Path, Array]) -> None:
    """`cases` has a model and its inputs for each of `FORMS`."""
    progress(f"{label} for {target}")
    with tempfile.TemporaryDirectory() as folder:
        timers = {}
        for form, (model, inputs) in zip(FORMS, cases.items(), strict=True):
            artifact = compile_model(model, Path(folder, form, "model.ingot"), "--target", target)
            if model in expected and not np.array_equal(artifact.run(inputs)[0], expected[model]):
                raise ZooError(f"{label} with {form} is not exact for {target}")
            timers[form] = ingot_timer(artifact, save_inputs(inputs, Path(folder, form)))
        timings = time_in_turn(timers, threads=1, rounds=3, seconds=0.3)
    print(f"| {label} | {target} | " + " | ".join(f"{timings[form].median_ms:.1f}" for form in FORMS) + " |")


def compare_convolutions(targets: list[str], folder: Path) -> None:
    random = np.random.default_rng(0)
    x = random.integers(-128, 128, (1, 128, 18, 56, 56), np.int8)
    weight = random.integers(-128, 128, (128, 128, 3, 3, 3), np.int8)
    operands = [(x.astype(np.float32), weight.astype(np.float32)), (x, weight), (x, weight // 2)]
    cases: dict[Path, Arrays] = {}
    expected = {}
    for index, (image, filters) in enumerate(operands):
        model = save_convolution(image, filters, folder / f"{index}.onnx")
        cases[model] = {"x": image}
        if image.dtype == np.int8:
            expected[model] = exact_convolution(image, filters)
    for target in targets:
        print_row("3-D convolution", target, cases, expected)


def main() -> None:
    targets = ["native", "x86-64-v3"] if platform.machine() == "x86_64" else ["native"]
    print("| model | target | " + " | ".join(f"{form}, ms" for form in FORMS) + " |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        compare_convolutions(targets, Path(folder))
    for names in ZOO_MODELS:
        cases = load_manifest().select(names, [])
        zoo.provide(case.model for case in cases)
        for case in cases:
            zoo.require(case.model)
        inputs = make_inputs(cases[0].model.path, cases[0].dims, vocabulary=cases[0].model.vocabulary)
        for target in targets:
            print_row(cases[0].label, target, {case.model.path: inputs for case in cases}, {})


if __name__ == "__main__":
    run_main(main)
