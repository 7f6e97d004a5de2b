"""max_error. What it chooses depends on timings, so these test only what must hold of any choice."""

import json

import numpy as np
import onnx
import pytest

import ingot as package
from models.generated import small_encoder
from tests.frontend.text_models import parse, run_onnxruntime
from tests.models.networks import small_resnet
from tests.precision import products
from tests.precision.products import make_model, relative_error, run

pytestmark = pytest.mark.filterwarnings("ignore:nothing faster fits")
LAYERS = """(float[N,512] x, float[512,512] wa, float[512,256] wb) => (t, y) {
    t = MatMul(x, wa)
    r = Relu(t)
    y = MatMul(r, wb)
}"""


def rows(random, count=12):
    """Some channels are far larger than the others, or far from zero."""
    scales, means = np.ones(512, np.float32), np.zeros(512, np.float32)
    scales[::100], means[7] = 30, 200
    return [{"x": random.standard_normal((64, 512), np.float32) * scales + means} for _ in range(count)]


def sentences(random, count=12):
    lengths = random.integers(20, 40, count)
    return [
        {"input_ids": random.integers(0, 50, (2, n)), "attention_mask": np.ones((2, n), np.int64)}
        for n in lengths
    ]


def pictures(random, count=12):
    return [{"image": random.standard_normal((1, 3, 48, 48), np.float32)} for _ in range(count)]


def largest_error(executable, model, feeds):
    pairs = (zip(run(executable, feed), run_onnxruntime(model, feed), strict=True) for feed in feeds)
    return max(relative_error(*pair) for outputs in pairs for pair in outputs)


@pytest.mark.parametrize(
    ("make", "draw", "budget"),
    [
        (lambda random: make_model(LAYERS, random), rows, 0.03),
        (lambda random: make_model(LAYERS, random), rows, 1e-3),
        (lambda _: small_encoder(50), sentences, 0.01),
        (lambda _: small_resnet([1, 3, 48, 48]), pictures, 0.05),
    ],
    ids=["layers", "tight", "encoder", "resnet"],
)
def test_the_budget_holds_on_other_inputs(make, draw, budget, random):
    model = make(random)
    executable = package.load(package.compile(model, max_error=budget, samples=draw(random, 24)).to_bytes())
    assert largest_error(executable, model, draw(random, 4)) <= budget
    record = executable.inspect()["budget"]
    assert (record["max_error"], record["search_samples"], record["held_out_samples"]) == (budget, 16, 8)
    assert record["measured_error"] <= budget
    assert sum(layer["error_share"] for layer in record["layers"]) in (0, pytest.approx(1))
    assert "refused" not in str(executable.inspect())
    kernels = {node["name"]: ", ".join(node["precisions"]) for node in executable.inspect()["onnx_nodes"]}
    assert all(
        layer["precision"] in kernels[layer["name"]] for layer in record["layers"] if layer["saved_ms"]
    )


def test_if_nothing_fits_it_is_float32_and_says_so(random):
    model = make_model(LAYERS, random)
    with pytest.warns(RuntimeWarning, match="nothing faster fits an error of 1e-07, so all is float32"):
        executable = package.compile(model, max_error=1e-7, samples=rows(random))
    assert products.precisions_of(executable) == {"float32"}
    assert "all is float32" in executable.precision_table()


def test_a_model_with_no_products(random):
    executable = package.compile(
        parse("(float[N,512] x) => (y) { y = Relu(x) }"), max_error=0.1, samples=rows(random)
    )
    assert executable.inspect()["budget"]["layers"] == []


def test_held_out_samples_overrule_the_search(random):
    """Every third sample, from the first, is held out. These have a row that bytes would wipe out."""
    weights = random.standard_normal((512, 512), np.float32)
    weights[0] = 0
    model = make_model("(float[N,512] x, float[512,512] w) => (y) { y = MatMul(x, w) }", random, w=weights)
    samples = [{"x": random.standard_normal((64, 512), np.float32)} for _ in range(9)]
    for sample in samples[::3]:
        sample["x"][:, 0] = 3e4
    assert largest_error(package.compile(model, max_error=0.03, samples=samples), model, samples) <= 0.03


def test_what_is_refused(random):
    model, good = make_model(LAYERS, random), rows(random, 4)
    x = good[0]["x"]
    for options, message in [
        ({"samples": []}, "at least 4 different samples.* there are 0"),
        ({"samples": good[:1] * 9}, "there is 1"),
        ({"samples": [*good, {"z": x}]}, 'sample 4: .*"z"'),
        ({"samples": [*good, {"x": x[:, :5]}]}, 'sample 4: .*"x"'),
        ({"samples": [*good, {"x": x.astype(np.float64)}]}, "sample 4: .*f64"),
        ({"samples": [*good, {"x": x * np.nan}]}, 'sample 4: the output "t" has a NaN even in float32'),
        ({"max_error": None}, "max_error is not given"),
        ({"max_error": 0}, "above 0"),
        ({"max_error": float("nan")}, "above 0"),
        ({"precision": "fast"}, "precision cannot be given too"),
        ({"target": "cuda:sm_80"}, "cannot run code for cuda:sm_80"),
    ]:
        with pytest.raises(package.Error, match=message):
            package.compile(model, **{"max_error": 0.03, "samples": good} | options)
    with pytest.raises(TypeError, match="a list of dicts"):
        package.compile(model, max_error=0.03, samples=good[0])
    for node, message in [
        ("ArgMax(x)", 'the output "y" is i64, and only floats'),
        ("RandomNormalLike(x)", "random"),
    ]:
        with pytest.raises(package.Error, match=message):
            package.compile(parse(f"(float[N,512] x) => (y) {{ y = {node} }}"), max_error=0.03, samples=good)


@pytest.fixture
def files(random, tmp_path):
    onnx.save(make_model(LAYERS, random), tmp_path / "model.onnx")
    (tmp_path / "samples").mkdir()
    for index, feed in enumerate(rows(random, 6)):
        (np.savez, np.savez_compressed)[index % 2](tmp_path / f"samples/{index}.npz", **feed)
    (tmp_path / "samples/._0.npz").write_text("what macOS leaves")
    return tmp_path / "model.onnx", tmp_path / "samples", tmp_path / "model.ingot"


def test_the_command(ingot, files):
    model, samples, artifact = files
    table = ingot("compile", model, "-o", artifact, "--max-error", 0.03, "--samples", samples).stdout
    assert table.split()[:4] == ["ONNX", "node", "operator", "precision"]
    assert table.count("MatMul") >= 2
    assert "0.03" in ingot("inspect", artifact).stdout.split("budget")[1].splitlines()[0]
    assert json.loads(ingot("inspect", artifact, "--json").stdout)["budget"]["held_out_samples"] == 2


def test_the_commands_refusals(ingot, files):
    model, samples, artifact = files
    compile_ = ["compile", model, "-o", artifact]
    assert "--samples" in ingot.error(*compile_, "--max-error", 0.03, status=2)
    assert "--max-error" in ingot.error(*compile_, "--samples", samples, status=2)
    compile_ += ["--max-error", 0.03, "--samples"]
    assert "cannot read the folder" in ingot.error(*compile_, samples / "none")
    assert "holds no .npz file" in ingot.error(*compile_, samples.parent)
    whole = (samples / "0.npz").read_bytes()
    for contents, message in [
        (whole[:-30], "not a NumPy .npz"),
        (whole[:999] + b"wrong" + whole[1004:], "damaged"),
    ]:
        (samples / "9.npz").write_bytes(contents)
        assert message in ingot.error(*compile_, samples)
    np.savez(samples / "9.npz", np.ones((1, 512), np.float32))
    assert '9.npz": the model has no input "arr_0"' in ingot.error(*compile_, samples)
    assert not artifact.exists()


def test_an_archive_gives_a_run_its_inputs(ingot, files, tmp_path):
    model, samples, _ = files
    ingot("run", model, "--input", samples / "1.npz", "--output-dir", tmp_path)
    expected = run_onnxruntime(onnx.load(model), dict(np.load(samples / "1.npz")))[1]
    assert relative_error(np.load(tmp_path / "output_1.npy"), expected) < 1e-5
    twice = ["--input", samples / "1.npz", "--input", f"x={tmp_path}/output_0.npy"]
    assert "given twice" in ingot.error("run", model, *twice)
