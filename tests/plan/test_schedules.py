"""A schedule that is refused, or that leaves a hot loop scalar, gives right answers slowly."""

import json

import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from models.generated import small_encoder
from tests.models.networks import small_decoder, small_mobilenet, small_resnet

IMAGE = [1, 3, 112, 112]


class OneImage(quantization.CalibrationDataReader):
    def __init__(self):
        self.runs = iter([{"image": np.random.default_rng(0).standard_normal(IMAGE, np.float32)}])

    def get_next(self):
        return next(self.runs, None)


def static_int8(path):
    quantization.quantize_static(path, path, OneImage(), per_channel=True)


def dynamic_int8(path):
    quantization.quantize_dynamic(path, path, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})


def int4(path):
    quantizer = MatMulNBitsQuantizer(onnx.load(path), block_size=16)
    quantizer.process()
    onnx.save(quantizer.model.model, path)


def encoder():
    return small_encoder(vocabulary=50, layers=1)


# The network, what quantizes it, its target, and schedules that it must have.
NETWORKS = {
    "resnet": (lambda: small_resnet(IMAGE), None, "x86-64-v3", {"gemm", "winograd", "gemv"}),
    "symbolic_resnet": (lambda: small_resnet(["n", 3, "h", "w"]), None, "x86-64-v4", {"gemm", "winograd"}),
    "int8_resnet": (lambda: small_resnet(IMAGE), static_int8, "cascadelake", {"gemm"}),
    "mobilenet": (lambda: small_mobilenet([1, 3, 224, 224]), None, "x86-64-v3", {"gemm in window", "window"}),
    "encoder": (encoder, None, "aarch64", {"gemm", "gemv", "attention", "row"}),
    "int8_encoder": (encoder, dynamic_int8, "x86-64-v3", {"gemm", "gemv", "attention"}),
    "decoder": (small_decoder, None, "x86-64-v4", {"attention", "attention step", "gemv in gemv"}),
    "int4_decoder": (small_decoder, int4, "x86-64-v3", {"attention step", "gemm in gemm", "gemv in gemv"}),
    "gpu_encoder": (encoder, None, "cuda:sm_80", {"attention", "row"}),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_no_schedule_is_refused_and_no_hot_loop_is_scalar(ingot, tmp_path, name):
    make, quantize, target, wanted = NETWORKS[name]
    onnx.save(make(), model := tmp_path / "model.onnx")
    if quantize:
        quantize(model)
    ingot("compile", model, "-o", artifact := tmp_path / "model.ingot", "--target", target)
    schedules = json.loads(ingot("inspect", artifact, "--json").stdout)["schedules"]
    lines = [(kernel, line) for kernel, each in schedules.items() for line in each]
    assert [pair for pair in lines if pair[1].startswith(("refused:", "scalar:"))] == []
    assert wanted <= {line.split(":")[0] for _, line in lines}


def test_inspect_and_profile_name_the_schedules(ingot, tmp_path):
    onnx.save(encoder(), model := tmp_path / "model.onnx")
    ingot("compile", model, "-o", artifact := tmp_path / "model.ingot")
    assert "attention 1, gemm" in ingot("inspect", artifact).stdout
    profile = json.loads(ingot("profile", artifact, "--json", "--runs", "1", "--no-roofline").stdout)
    (attention,) = (kernel for kernel in profile["kernels"] if kernel["name"].startswith("attention"))
    assert attention["schedule"][0].startswith("attention: ")
