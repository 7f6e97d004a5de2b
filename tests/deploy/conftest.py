import os

import onnx
import pytest

from models import zoo
from models.generated import ModelBuilder
from models.manifest import load_manifest


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """Has MiniLM's signature and one product, so that it compiles in no time. Its table takes 1 MB."""
    builder = ModelBuilder()
    tokens, mask, types = (
        builder.input(name, onnx.TensorProto.INT64, ["batch", "sequence"])
        for name in ("input_ids", "attention_mask", "token_type_ids")
    )
    x = builder.node("Gather", builder.weight(8000, 32), builder.node("Add", tokens, types))
    x = builder.node("Add", x, builder.node("Gather", builder.weight(2, 32), mask))
    x = builder.node("MatMul", x, builder.weight(32, 70))
    model = builder.finish(x, ["batch", "sequence", 70])
    model.graph.node[-1].output[0] = model.graph.output[0].name = "last_hidden_state"
    onnx.save(model, path := tmp_path_factory.mktemp("encoder") / "encoder.onnx")
    return path


@pytest.fixture(scope="session")
def zoo_model():
    """Gives the path of a model of the zoo, if those tests were asked for."""

    def provide(name):
        if not os.environ.get("INGOT_TEST_ZOO"):
            pytest.skip("takes minutes: set INGOT_TEST_ZOO=1")
        model = load_manifest().model(name)
        zoo.provide([model])
        return model.path

    return provide
