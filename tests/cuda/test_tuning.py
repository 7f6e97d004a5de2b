"""`ingot tune --target cuda:...` on the stand-in driver, whose timings mean nothing."""

import json

import numpy as np

from tests.frontend.conftest import Compiled
from tests.frontend.text_models import parse


def test_candidates_are_checked_on_the_device_and_followed(ingot, stand_in_gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_PTXAS", "")
    model, database = tmp_path / "model.onnx", tmp_path / "tuning.jsonl"
    layer = "(float[24,16] x, float[16,40] v) => (y) { p = MatMul(x, v)  y = Relu(p) }"
    model.write_bytes(parse(layer).SerializeToString())
    options = ["--target", "cuda:sm_80", "--no-cublas", "--db", database]
    ingot("tune", model, *options, "--trials", 4)
    trials = [json.loads(line) for line in database.read_text().splitlines()[:4]]
    assert [(record["target"], record.get("failure")) for record in trials] == [("cuda:sm_80", None)] * 4

    timings = [{"sizes": "", "ms": 1, "default_ms": 2}]
    database.write_text(json.dumps({**trials[-1], "stage": "repeat", "timings": timings}))
    assert "1 of 1 kernels used" in ingot("compile", model, "-o", tmp_path / "m.ingot", *options).stderr
    random = np.random.default_rng(0)
    x, v = random.standard_normal((24, 16), np.float32), random.standard_normal((16, 40), np.float32)
    (y,) = Compiled(ingot, model, *options)(x=x, v=v)
    np.testing.assert_allclose(y, np.maximum(x @ v, 0), atol=1e-4)
