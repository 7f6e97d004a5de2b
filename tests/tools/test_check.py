"""`ingot check` and the views of `ingot inspect`. tests/driver/check_test.cpp plants faults in kernels."""

import json
import re

import numpy as np
import onnx
import pytest

from models.accounting import check_accounts
from models.common import ZooError
from tests.frontend.text_models import parse


def save(folder, text):
    onnx.save(parse(text), folder / "model.onnx")
    return folder / "model.onnx"


def findings(ingot, *arguments):
    result = ingot.attempt("check", *arguments, "--json")
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["passed"] else 1)
    return [(finding["kind"], finding["node"]) for finding in report["findings"]]


def test_references_locate_a_difference(ingot, model, arrays, expected, weight, input_options, tmp_path):
    for index, output in enumerate(expected):
        np.save(tmp_path / f"output_{index}.npy", output)
    options = [model, *input_options(arrays), "--reference-dir", tmp_path]
    assert (
        "passed: compared 2 tensors with the plain program's, and 2 with" in ingot("check", *options).stdout
    )

    # The product exists only inside a kernel.
    product = arrays["x"] @ weight
    product[3, 1] += 0.5
    np.save(tmp_path / "product.npy", product)
    np.save(tmp_path / "output_0.npy", np.maximum(product, 0) + 0.1)
    assert findings(ingot, *options) == [("differs_from_reference", "/dense/Relu")]
    options += ["--reference", f"product={tmp_path}/product.npy"]
    text = ingot.attempt("check", *options).stdout
    assert text.startswith('node "/dense/MatMul" (MatMul) is the first to differ from its reference')
    assert "1 wrong, the worst at [3, 1]" in text
    assert findings(ingot, *options, "--tolerance", 1) == []

    np.save(tmp_path / "product.npy", product.T)
    assert "should be f32[3, 5]" in ingot.attempt("check", *options).stdout


def test_the_nan_that_reaches_an_output_is_traced_into_a_kernel(ingot, input_options, tmp_path):
    model = save(
        tmp_path,
        """(float[N] x) => (y) <float two = {2}> {
          [harmless] a = Sqrt(x)
          [test] b = IsNaN(a)
          [mend] c = Where(b, x, a)
          [shift] d = Add(c, two)
          [log] e = Log(d)
          [tanh] y = Tanh(e)
        }""",
    )
    assert findings(ingot, model, *input_options({"x": np.float32([4, -1])})) == []
    assert findings(ingot, model, *input_options({"x": np.float32([4, -3])})) == [("gives_nan", "log")]


def test_check_refuses_what_it_cannot_use(ingot, model, artifact, tmp_path):
    np.save(tmp_path / "output_0.npy", np.zeros(3))
    assert "takes an ONNX model" in ingot.error("check", artifact)
    assert "holds no output_0" in ingot.error("check", model, "--reference-dir", tmp_path / "absent")
    assert "has 2 outputs" in ingot.error("check", model, "--reference-dir", tmp_path)
    assert '"typo"' in ingot.error("check", model, "--reference", f"typo={tmp_path}/output_0.npy")
    assert "--tolerance" in ingot.error("check", model, "--tolerance", "nan", status=2)


@pytest.fixture(scope="module")
def varied(ingot, tmp_path_factory):
    """A model with a node of each fate, and its artifact."""
    model = save(
        tmp_path_factory.mktemp("varied"),
        """(float[N, 8] x, float[16] z, bool flag) => (y, u) <bool yes = {1}> {
          [two] two = Constant<value_float = 2.0>()
          [four] four = Mul(two, two)
          [shape] shape = Shape(x)
          [unused] unused = Exp(x)
          [same] same = Identity(x)
          [first] a = Softmax(same)
          [flat] flat = Flatten<axis = 0>(a)
          [back] b = Reshape(flat, shape)
          [fixed] c = If(yes) <then_branch = t () => (p) { [taken] p = LogSoftmax(b) },
                               else_branch = e () => (q) { [untaken] q = Sin(b) }>
          [choice] y = If(flag) <then_branch = t () => (r) { [left] r = Mul(c, four) },
                                 else_branch = e () => (s) { [right] s = Cos(c) }>
          [fixed_first] t = Softmax(z)
          [fixed_second] u = Softmax(t)
        }""",
    )
    ingot("compile", model, "-o", model.with_suffix(".ingot"))
    return model, model.with_suffix(".ingot")


def test_every_node_is_accounted_for(ingot, varied, artifact):
    accounts = json.loads(ingot("inspect", varied[1], "--json").stdout)["onnx_nodes"]
    fates = {account["name"]: account["fate"] for account in accounts}
    expected = {
        "kernel": ["first", "taken", "left", "right"],
        "folded": ["two", "four", "shape"],
        "removed": ["unused", "same", "flat", "back", "fixed", "untaken"],
        "bytecode": ["choice"],
    }
    assert fates.items() >= {name: fate for fate, names in expected.items() for name in names}.items()
    assert re.search(
        r"untaken +Sin +removed +in a body that never runs", ingot("inspect", varied[1], "--nodes").stdout
    )
    check_accounts(*varied)
    with pytest.raises(ZooError, match="16 ONNX nodes are not accounted for"):
        check_accounts(varied[0], artifact)


def test_the_graph_follows_values_through_branches(ingot, varied):
    text = ingot("inspect", varied[1], "--graph").stdout
    labels = {vertex: label.split("\\n") for vertex, label in re.findall(r'(v\d+) \[label="(.*?)"', text)}
    names = {vertex: lines[0 if len(lines) == 2 else 1] for vertex, lines in labels.items()}
    assert {f"{names[a]} {names[b]}" for a, b in re.findall(r"(v\d+) -> (v\d+)", text)} == {
        *("x first", "first taken", "taken left", "taken right", "left y", "right y"),
        *("z fixed_first", "fixed_first fixed_second", "fixed_second u"),
    }


def test_the_memory_plan_and_the_bytecode_agree(ingot, varied):
    plan = ingot("inspect", varied[1], "--memory").stdout
    assert re.search(r"slot \d +varies +\d+-\d+ +first", plan)
    blocks = re.findall(r"arena \+ (\d+) +(\d+) +\d+-(\d+) +(\w+)", plan)
    end = max(int(offset) + int(size) for offset, size, _, _ in blocks)
    assert f"arena {end + -end % 64} B" in plan
    last = max(int(last) for _, _, last, owner in blocks if owner == "fixed_first")
    assert re.search(
        rf" {last}  launch .*, for fixed_second", ingot("inspect", varied[1], "--bytecode").stdout
    )
    ingot.error("inspect", varied[1], "--memory", "--json", status=2)


def test_compile_times_its_steps(ingot, model, tmp_path):
    table = ingot("compile", model, "-o", tmp_path / "timed.ingot", "--timings").stdout
    counts = {step: int(count) for count, step in re.findall(r"% +(\d+)  (.*)", table)}
    assert (
        counts.items() >= {"import": 1, "propagate_layouts": 1, "generate machine code": 3, "link": 1}.items()
    )
