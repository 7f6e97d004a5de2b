import re

import numpy as np
import onnx
import onnxruntime

from tests.python.support import assert_same, with_initializers

INGOT = "IngotExecutionProvider"
CPU = "CPUExecutionProvider"
# ONNX Runtime has this operator, which copies a tensor, and Ingot does not.
FOREIGN = "com.microsoft.SampleOp"


def parse(graph, **initializers):
    imports = '["" : 21, "com.microsoft" : 1, "ai.onnx.ml" : 3]'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: {imports}>\n{graph}")
    return with_initializers(model, **initializers)


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def dense_model(seed=0):
    return parse(
        "m (float[n, 64] x) => (float[n, 300] y) { product = MatMul(x, w)\n y = Relu(product) }",
        w=random(64, 300, seed=seed) / 8,
    )


def split_model():
    """Two products with a foreign node between them."""
    return parse(
        f"""m (float[n, 4, 512] x) => (float[n, 4, 512] y, float[n, 4, 4] square) {{
            product = MatMul(x, narrowing)
            square = Tanh(product)
            [middle] copy = {FOREIGN}(square)
            wide = MatMul(copy, widening)
            y = Add(wide, x)
        }}""",
        narrowing=random(512, 4) / 100,
        widening=random(4, 512, seed=1),
    )


def session_options(entries=None, **attributes):
    options = onnxruntime.SessionOptions()
    for key, value in (entries or {}).items():
        options.add_session_config_entry(key, str(value))
    for name, value in attributes.items():
        setattr(options, name, value)
    return options


def open_session(model, options=None, providers=None, **provider_options):
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    providers = providers or [(INGOT, {"report": 1, **provider_options}), CPU]
    return onnxruntime.InferenceSession(source, options, providers, enable_fallback=0)


def check(session, model, *feeds):
    """Asserts that the session gives what ONNX Runtime does alone."""
    alone = open_session(model, providers=[CPU])
    for feed in feeds:
        assert_same(session.run(None, feed), alone.run(None, feed))


def lines_of_provider(text):
    """With no times in them."""
    lines = re.findall(rf"{INGOT}:0 \] (.*?)(?:\x1b|$)", text, re.MULTILINE)
    return [re.sub(r" in [\d.]+ s$", "", line) for line in lines]
