"""Whole models through the `ingot` command, against ONNX Runtime."""

import json
import math
import re

import onnx
import pytest

from models import demo
from models.artifact import compile_model, ingot_program
from models.generated import ModelBuilder
from models.hub import DownloadError
from models.inputs import make_inputs
from models.reference import check_outputs, run_reference

TOLERANCE = 1e-4


class ImageNetwork(ModelBuilder):
    """A chain of layers. `x` is the latest value, and `channels` its width."""

    def __init__(self, shape):
        super().__init__()
        self.batch, self.channels = shape[:2]
        self.x = self.input("image", onnx.TensorProto.FLOAT, shape)

    def apply(self, operator, *operands, **attributes):
        self.x = self.node(operator, self.x, *operands, **attributes)

    def convolve(self, channels, size, stride=1, group=1):
        """A convolution and its batch norm."""
        shape = [channels, self.channels // group, size, size]
        weight = self.weight(*shape, deviation=math.sqrt(2 / math.prod(shape[1:])))
        self.apply("Conv", weight, strides=[stride] * 2, pads=[size // 2] * 4, group=group)
        self.apply("BatchNormalization", *(self.weight(channels, mean=mean) for mean in (1, 0, 0, 1)))
        self.channels = channels

    def classify(self, classes):
        self.apply("GlobalAveragePool")
        self.apply("Flatten")
        self.apply("Gemm", self.weight(classes, self.channels), self.weight(classes), transB=1)
        return self.finish(self.x, [self.batch, classes])


def small_resnet(shape):
    network = ImageNetwork(shape)
    network.convolve(32, 7, stride=2)
    network.apply("Relu")
    network.apply("MaxPool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for channels, stride in [(32, 1), (64, 2), (64, 1)]:
        entry = network.x, network.channels
        if stride > 1:
            network.convolve(channels, 1, stride)
        shortcut = network.x
        network.x, network.channels = entry
        network.convolve(channels, 3, stride)
        network.apply("Relu")
        network.convolve(channels, 3)
        network.apply("Add", shortcut)
        network.apply("Relu")
    return network.classify(10)


def small_mobilenet(shape):
    network = ImageNetwork(shape)
    relu6 = "Clip", network.constant(0), network.constant(6)
    network.convolve(16, 3, stride=2)
    network.apply(*relu6)
    for channels, stride in [(24, 2), (24, 1), (40, 2), (40, 1)]:
        shortcut, wide = network.x, 6 * network.channels
        network.convolve(wide, 1)
        network.apply(*relu6)
        network.convolve(wide, 3, stride, group=wide)
        network.apply(*relu6)
        network.convolve(channels, 1)
        if stride == 1:
            network.apply("Add", shortcut)
    return network.classify(13)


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
