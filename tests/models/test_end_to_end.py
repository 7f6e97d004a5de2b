"""Whole models through the `ingot` command, against ONNX Runtime."""

import json
import re

import onnx
import pytest

from models import demo
from models.artifact import compile_model, ingot_program
from models.hub import DownloadError
from models.inputs import make_inputs
from models.reference import check_outputs, run_reference
from tests.models.networks import small_mobilenet, small_resnet

TOLERANCE = 1e-4


def error_of(artifact, model, inputs):
    return check_outputs(artifact.run(inputs), run_reference(model, inputs).outputs, TOLERANCE)


@pytest.mark.parametrize("make_network", [small_resnet, small_mobilenet])
@pytest.mark.parametrize(("shape", "batches"), [([1, 3, 112, 112], [1]), (["batch", 3, 45, 70], [1, 3])])
def test_image_networks(tmp_path, make_network, shape, batches):
    onnx.save(make_network(shape), model := tmp_path / "network.onnx")
    artifact = compile_model(model, tmp_path / "network.ingot")
    for batch in batches:
        assert error_of(artifact, model, make_inputs(model, {"batch": batch})) <= TOLERANCE


@pytest.fixture(scope="module")
def minilm():
    try:
        return demo.published_encoder([demo.QUESTION, *demo.SENTENCES])
    except DownloadError as error:
        pytest.skip(f"needs the network: {error}")


@pytest.fixture(scope="module")
def minilm_artifact(minilm, tmp_path_factory):
    return compile_model(minilm.model, tmp_path_factory.mktemp("minilm") / "minilm.ingot")


@pytest.mark.parametrize(
    ("batch", "length"), [(1, 1), (8, 2), (5, 13), (3, 47), (1, 128), (2, 257), (1, 512)]
)
def test_one_minilm_artifact_serves_every_size(minilm, minilm_artifact, batch, length):
    inputs = make_inputs(minilm.model, {"batch_size": batch, "sequence_length": length}, vocabulary=30522)
    assert error_of(minilm_artifact, minilm.model, inputs) <= TOLERANCE


def test_minilm_ranks_by_meaning(minilm, minilm_artifact):
    scores = demo.similarities(minilm_artifact.run(minilm.inputs)[0], minilm.inputs["attention_mask"])
    assert [demo.SENTENCES[index] for index in scores.argsort()[::-1][:2]] == [
        "Smaller weights make a neural network run faster.",
        "Compiling a deep learning model cuts its inference time.",
    ]


@pytest.fixture
def scratch_build(tmp_path):
    """A build folder with the real program, so that what a command leaves there is thrown away."""
    (tmp_path / "build").mkdir()
    (tmp_path / "build/bin").symlink_to(ingot_program().parent)
    return tmp_path / "build"


def test_the_demo_works_offline(tmp_path, scratch_build, run_python):
    result = run_python(
        "-m", "models.demo", HF_HUB_OFFLINE=1, HF_HUB_CACHE=tmp_path, INGOT_BUILD_DIR=scratch_build
    )
    assert result.returncode == 0, result.stderr
    story, profile = result.stdout.split("Where the time goes")
    assert "There is no network" in story
    ranking = re.findall(r"^ +-?\d\.\d\d  (.*)$", story, re.MULTILINE)
    assert sorted(ranking) == sorted(demo.SENTENCES)
    assert ranking[0] == "Smaller weights make a neural network run faster."
    assert "MatMul" in profile


@pytest.mark.unsanitized
def test_the_benchmark_times_what_works_and_reports_what_does_not(tmp_path, scratch_build, run_python):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/resnet18.onnx").write_text("not a model")
    onnx.save(small_mobilenet([1, 3, 32, 32]), tmp_path / "models/mobilenetv2.onnx")
    options = [
        "--threads=1",
        "--peers=onnxruntime",
        "--rounds=1",
        "--seconds=0.01",
        f"--json={tmp_path}/report.json",
    ]
    folders = {"INGOT_CACHE": tmp_path, "INGOT_BUILD_DIR": scratch_build}
    result = run_python("-m", "models.bench", "resnet18", "mobilenetv2", *options, **folders)
    assert result.returncode == 1
    assert result.stderr.endswith("error: 1 of 2 cases failed\n")
    report = json.loads((tmp_path / "report.json").read_text())
    assert list(report["failures"]) == ["resnet18"]
    (measured,) = report["results"]
    assert measured["relative_error"] <= TOLERANCE
    assert list(measured["timings"]["1"]) == ["ingot", "onnxruntime"]
