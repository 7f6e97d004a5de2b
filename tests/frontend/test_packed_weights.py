"""DequantizePacked against ONNX's reference, on random bytes."""

import numpy as np
import pytest
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

from tests.frontend.text_models import parse, run_reference

WITH_CODEBOOKS = {f"gguf:iq{name}" for name in ("1_s", "1_m", "2_xxs", "2_xs", "2_s", "3_xxs", "3_s")}
BLOCKS = 300


def test_every_format_without_a_codebook(compiled):
    sizes = {
        name: GGUF_BLOCK_SIZES[kind] for name, kind in GGUF_FORMATS.items() if name not in WITH_CODEBOOKS
    }
    generator = np.random.default_rng(0)
    inputs = {
        name[5:]: generator.integers(0, 256, BLOCKS * size, np.uint8) for name, (_, size) in sizes.items()
    }
    inputs["mxfp4"][: 256 * 17 : 17] = inputs["nvfp4"][: 256 * 36 : 36] = np.arange(256)  # Every scale.
    nodes = [
        f'y_{name[5:]} = DequantizePacked <format = "{name}", shape = [{BLOCKS // 2}, {2 * count}]>'
        f"({name[5:]})"
        for name, (count, _) in sizes.items()
    ]
    declared, results = (
        ", ".join(form.format(name) for name in inputs) for form in ("uint8[n_{0}] {0}", "y_{}")
    )
    model = parse(f"({declared}) => ({results}) {{ {' '.join(nodes)} }}", 29)
    with np.errstate(all="ignore"):
        expected = run_reference(model, inputs)
    for name, actual, wanted in zip(inputs, compiled(model)(**inputs), expected, strict=True):
        np.testing.assert_array_equal(actual, wanted, name, strict=True)


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        (
            'format = "gguf:iq2_s", shape = [256]',
            'the format "gguf:iq2_s" is not supported; these are: gguf:q1_0',
        ),
        (
            'format = "gguf:q4_0", shape = [2, 16]',
            "the shape [2, 16] does not end in whole blocks of 32 elements",
        ),
        ('format = "gguf:q4_0", shape = [64]', "its input has 18 bytes, but that shape takes 36"),
        ('format = "gguf:q4_0", shape = [32], output_dtype = 6', "its output cannot be i32"),
    ],
)
def test_a_faulty_node(refusal, attributes, cause):
    assert cause in refusal(f"(uint8[18] x) => (y) {{ y = DequantizePacked <{attributes}> (x) }}", opset=29)
