"""Whole models through the `ingot` command and the stand-in driver, against ONNX Runtime."""

import os

import onnx
import pytest

from models.artifact import compile_model
from models.cases import inputs_of
from models.generated import small_encoder
from models.inputs import make_inputs
from models.manifest import load_manifest
from models.reference import check_outputs, run_reference
from models.zoo import provide, require
from tests.models.networks import small_mobilenet, small_resnet

TOLERANCE = 1e-4
ZOO_MODELS = os.environ.get("INGOT_CUDA_MODELS", "").split()

pytestmark = pytest.mark.usefixtures("stand_in_gpu")


@pytest.fixture
def check(tmp_path):
    """Compiles a model once, and compares its results on each of some inputs."""

    def run(model, options, all_inputs):
        artifact = compile_model(model, tmp_path / "model.ingot", "--target", "cuda:sm_80", *options)
        for inputs in all_inputs:
            error = check_outputs(artifact.run(inputs), run_reference(model, inputs).outputs, TOLERANCE)
            print(f"{model.stem} {' '.join(options)}: relative error {error:.1e}")

    return run


@pytest.mark.parametrize(
    ("make_network", "shape", "batches"),
    [(small_resnet, [1, 3, 64, 64], [1]), (small_mobilenet, ["batch", 3, 21, 30], [1, 3])],
)
def test_image_networks(check, tmp_path, make_network, shape, batches):
    onnx.save(make_network(shape), model := tmp_path / "network.onnx")
    check(model, [], [make_inputs(model, {"batch": batch}) for batch in batches])


@pytest.mark.parametrize("options", [[], ["--no-cublas"]])
def test_one_encoder_serves_every_size(check, tmp_path, options):
    onnx.save(small_encoder(vocabulary=50, width=128, heads=4, layers=1), model := tmp_path / "encoder.onnx")
    sizes = [{"batch": batch, "sequence": length} for batch, length in [(1, 1), (3, 13), (1, 70)]]
    check(model, options, [make_inputs(model, dims, vocabulary=50) for dims in sizes])


@pytest.mark.skipif(not ZOO_MODELS, reason='runs only with INGOT_CUDA_MODELS="resnet18 minilm" or the like')
@pytest.mark.parametrize("options", [[], ["--no-cublas"]])
@pytest.mark.parametrize("name", ZOO_MODELS or ["none"])
def test_zoo_models_at_their_benchmark_size(check, name, options):
    case = load_manifest().select([name], [])[0]
    provide([case.model])
    require(case.model)
    check(case.model.path, options, [inputs_of(case)])
