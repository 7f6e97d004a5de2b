"""The experimental operators of opsets 7 to 9, against ONNX Runtime."""

import numpy as np
import pytest

from tests.frontend.single_nodes import Node, Weight, floats
from tests.frontend.text_models import Case

IMAGE = floats(2, 3, 6, 7) + floats(2, 3, 1, 1)


@pytest.mark.parametrize(
    "node",
    [
        Node("Affine", IMAGE, opset=7),
        Node("Affine", IMAGE, opset=9, alpha=0.3, beta=-2.0),
        Node("Scale", IMAGE, opset=8, scale=1.7),
        Node("ScaledTanh", IMAGE, opset=9, alpha=1.5, beta=0.4),
        Node("ParametricSoftplus", IMAGE * 40, opset=9, alpha=0.5, beta=1.5),
        Node("ThresholdedRelu", IMAGE, opset=8, alpha=0.4),
        Node("ImageScaler", IMAGE, opset=7, scale=0.25, bias=[1.0, -2.0, 0.5]),
        Node("Crop", IMAGE, opset=8, border=[1, 2, 3, 0]),
        Node("Crop", IMAGE, opset=8, border=[1, 2, 0, 1], scale=[2, 5]),
        Node("DynamicSlice", IMAGE, np.int64([1, -2]), np.int64([2, 99]), opset=9),
        Node("DynamicSlice", IMAGE, np.int32([1]), np.int32([-1]), Weight(np.int32([3])), opset=9),
        Node("MeanVarianceNormalization", IMAGE, opset=8),
        Node("MeanVarianceNormalization", IMAGE, opset=8, across_channels=1),
        Node("MeanVarianceNormalization", IMAGE, opset=7, normalize_variance=0),
    ],
    ids=str,
)
def test_a_node(compiled, node):
    node.check(compiled)


def test_images_of_any_size(compiled):
    text = """(float[N,2,H,W] x) => (y) {
        scaled = ImageScaler <scale = 0.5, bias = [1.0, 2.0]> (x)
        y = Crop <border = [1, 2, 2, 1]> (scaled) }"""
    Case("images", text, opset=8).check(compiled)


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (Node("Crop", IMAGE, opset=8, border=[4, 0, 4, 0]), "the crop needs 8 pixels, but the image has 7"),
        (Node("Crop", IMAGE, opset=8, border=[1, 1]), "border must have 4 entries"),
        (Node("ImageScaler", IMAGE, opset=8, bias=[1.0, 2.0]), "the bias"),
        (Node("ScaledTanh", IMAGE, opset=8), "is missing"),
    ],
    ids=str,
)
def test_a_faulty_node(refusal, node, cause):
    assert cause in refusal(node.model)
