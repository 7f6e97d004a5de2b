"""The option precision="fast", by every way in."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

import ingot as package
from ingot import provider
from models.generated import small_encoder
from models.inputs import make_inputs
from tests.frontend.text_models import run_onnxruntime
from tests.models.networks import small_mobilenet, small_resnet
from tests.precision import products
from tests.precision.products import make_model, precisions_of, relative_error, run

pytestmark = pytest.mark.skipif(not {"avx2"} <= set(products.FLAGS), reason="needs 16-bit dot products")
# Skylake's AVX-512 has none that pay.
TARGET = "x86-64-v3"
GAINS = "avx512bw" not in products.FLAGS or "avx512_vnni" in products.FLAGS
LAYER = "(float[N,256] x, float[256,256] w) => (y) { y = MatMul(x, w) }"


@pytest.mark.parametrize(
    "make",
    [
        lambda: small_encoder(50),
        lambda: small_resnet([2, 3, 40, 40], ((64, 1), (128, 2))),
        lambda: small_mobilenet([1, 3, 64, 64]),
    ],
    ids=["encoder", "resnet", "mobilenet"],
)
def test_networks_stay_near_float32(make, tmp_path):
    onnx.save(model := make(), tmp_path / "model.onnx")
    inputs = make_inputs(tmp_path / "model.onnx", {"batch": 2, "sequence": 33}, vocabulary=50)
    executable = package.compile(model, TARGET, precision="fast")
    assert "refused" not in str(executable.inspect())
    assert relative_error(run(executable, inputs)[0], run_onnxruntime(model, inputs)[0]) < 2e-3


def test_it_halves_the_weights_and_the_default_does_not(random):
    model = make_model(LAYER, random)
    usual, fast = (package.compile(model, TARGET, precision=each) for each in ("float32", "fast"))
    assert (precisions_of(usual), precisions_of(fast)) == ({"float32"}, {"int16"})
    assert fast.inspect()["weight_bytes"] < 0.52 * usual.inspect()["weight_bytes"]
    assert package.compile(model, TARGET).to_bytes() == usual.to_bytes()


@pytest.mark.parametrize("target", ["x86-64-v4", "aarch64", "neoverse-n2", "cuda:sm_75"])
def test_it_changes_nothing_where_there_is_nothing_to_gain(target, random):
    model = make_model(LAYER, random)
    assert (
        package.compile(model, target, precision="fast").to_bytes()
        == package.compile(model, target).to_bytes()
    )


def test_a_product_that_would_not_gain_stays_in_float32(random):
    model = make_model("(float[N,6] x, float[6,8] w) => (y) { y = MatMul(x, w) }", random)
    assert precisions_of(package.compile(model, TARGET, precision="fast")) == {"float32"}


def test_on_a_gpu_it_is_tf32(random):
    model = make_model(LAYER, random)
    fast = package.compile(model, "cuda:sm_80", precision="fast")
    assert fast.to_bytes() == package.compile(model, "cuda:sm_80", tf32=True).to_bytes()


def test_several_targets_and_loops(random):
    text = """(float[8,256] x, float[256,256] w) => (y) <int64 count = {3}> {
        y = Loop (count, "", x) <body = step (int64 i, bool go, float[8,256] h)
                => (bool on, float[8,256] next) {
            on = Identity(go)
            t = MatMul(h, w)
            next = Softsign(t)
        }>
    }"""
    model = make_model(text, random, w=random.standard_normal((256, 256), np.float32) / 16)
    executable = package.compile(model, "x86-64-v2,x86-64-v3", precision="fast")
    inputs = products.draw_inputs(model, {}, random)
    assert "int16" in precisions_of(executable)
    assert relative_error(run(executable, inputs)[0], run_onnxruntime(model, inputs)[0]) < 1e-3


def test_the_command(ingot, random, tmp_path):
    onnx.save(make_model(LAYER, random), model := tmp_path / "model.onnx")
    ingot("compile", model, "-o", artifact := tmp_path / "m.ingot", "--precision", "fast", "--target", TARGET)
    assert "precision     int16" in ingot("inspect", artifact).stdout
    assert "int16" in ingot("inspect", artifact, "--nodes").stdout
    profile = ["profile", artifact, "--runs", 1, "--no-roofline"]
    assert "int16" in ingot(*profile).stdout
    assert [each["precision"] for each in json.loads(ingot(*profile, "--json").stdout)["kernels"]] == [
        "int16"
    ]
    ingot("check", model, "--precision", "fast", "--target", TARGET)
    assert "half" in ingot.error("compile", model, "-o", artifact, "--precision", "half", status=2)


def test_an_unknown_name(random):
    with pytest.raises(package.Error, match='must be "float32" or "fast", not "int8"'):
        package.compile(make_model(LAYER, random), precision="int8")


@pytest.mark.skipif(not GAINS, reason="this CPU has nothing to gain")
@pytest.mark.parametrize("through_provider", [False, True])
def test_sessions_take_it_and_cache_it_apart(through_provider, random, tmp_path):
    onnx.save(model := make_model(LAYER, random), path := tmp_path / "model.onnx")
    inputs = products.draw_inputs(model, {"N": 20}, random)

    def error_in(precision):
        settings = {"precision": precision, "cache_directory": str(tmp_path / "cache")}
        if through_provider:
            provider.register()
            session = onnxruntime.InferenceSession(path, providers=[(provider.get_ep_name(), settings)])
        else:
            session = package.InferenceSession(path, package.SessionOptions(**settings))
        return relative_error(session.run(None, inputs)[0], run_onnxruntime(model, inputs)[0])

    assert error_in("float32") < 1e-6 < error_in("fast") < 1e-3
    assert error_in("float32") < 1e-6
