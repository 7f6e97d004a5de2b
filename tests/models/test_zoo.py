"""The manifest, the made-up inputs, downloads, and the merging of decoders."""

import ast
import http.server
import os
import threading
import zipfile

import numpy as np
import onnx
import onnx.parser
import pytest

from models import convert, quantize, zoo
from models.common import ROOT, ZooError, written_whole
from models.inputs import make_inputs
from models.manifest import Model, load_manifest, with_extra_checks
from models.merge import merge_models
from models.reference import run_reference
from models.samples import SAMPLES
from models.wheels import read_from_wheel

MANIFEST = load_manifest()


def labels(cases):
    return [case.label for case in cases]


@pytest.mark.parametrize(
    ("names", "suites", "expected"),
    [
        (["minilm", "resnet18"], [], ["minilm 1x128", "resnet18"]),
        (["densenet121"], [], ["densenet121"]),
        (["minilm"], ["held_out"], ["minilm 1x16", "minilm 8x384"]),
        (["minilm"], ["benchmark", "held_out"], ["minilm 1x128", "minilm 1x16", "minilm 8x384"]),
        (["google_vit_dynamo"], [], ["google_vit_dynamo 1", "google_vit_dynamo 2"]),
    ],
)
def test_selection(names, suites, expected):
    assert labels(MANIFEST.select(names, suites)) == expected


def test_the_default_selection_is_the_eight_benchmark_models():
    assert MANIFEST.select([], []) == MANIFEST.suite("benchmark")
    assert len(MANIFEST.suite("benchmark")) == 8


@pytest.mark.parametrize(
    ("names", "suites", "message"),
    [
        (["resnet19"], [], 'no model is named "resnet19"; the zoo has resnet18'),
        ([], ["quick"], 'no suite is named "quick"; there are benchmark'),
        (["resnet18"], ["held_out"], 'the chosen suites do not have the model "resnet18"'),
    ],
)
def test_bad_selection(names, suites, message):
    with pytest.raises(ZooError, match=message):
        MANIFEST.select(names, suites)


def test_every_model_is_in_a_suite_and_every_case_has_a_label_of_its_own():
    cases = with_extra_checks(MANIFEST.select([], MANIFEST.suites))
    sources = {case.model.source for case in cases if case.model.recipe == "opened"}
    assert {case.model.name for case in cases} | sources == set(MANIFEST.models)
    assert len(set(labels(cases))) == len(cases)


def test_every_recipe_exists():
    # The exporter is read, not imported, since it needs torch.
    module = ast.parse((ROOT / "models/export/__main__.py").read_text())
    (table,) = (node.value for node in module.body if isinstance(node, ast.AnnAssign))
    recipes = {key.value for key in table.keys}
    recipes |= {*zoo.DOWNLOADS, *zoo.OTHER_EXPORTERS, *quantize.RECIPES, *convert.RECIPES}
    assert {model.recipe for model in MANIFEST.models.values()} == recipes


def test_every_sample_exists_and_has_a_shape():
    cases = MANIFEST.select([], MANIFEST.suites)
    assert {sample for case in cases for sample in case.samples.values()} == set(SAMPLES)
    assert all(set(case.samples) <= set(case.shapes) for case in cases)


@pytest.mark.parametrize("name", ["page", "text_lines", "table", "photograph"])
def test_a_picture_has_the_shape_asked_for_and_is_not_blank(name):
    pictures = SAMPLES[name]([2, 3, 96, 160])
    assert pictures.shape == (2, 3, 96, 160)
    assert abs(pictures).max() <= 1
    assert (pictures.std(axis=(2, 3)) > 0.1).all()


def test_a_shape_serves_in_place_of_named_sizes(encoder_file):
    inputs = make_inputs(encoder_file, {"batch": 1, "sequence": 2}, shapes={"input_ids": [3, 4]})
    assert (inputs["input_ids"].shape, inputs["attention_mask"].shape) == ((3, 4), (1, 2))


def test_an_opened_model_shows_and_takes_inner_tensors(tmp_path):
    text = "g (float[2] x) => (float[2] y) { half = Mul(x, x) whole = Round(half) y = Add(whole, x) }"
    onnx.save(onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]>' + text), tmp_path / "source")
    model = Model("opened", "opened", fed={"given": {"tensors": ["whole"], "shape": [2]}}, shown=["half"])
    convert.RECIPES["opened"](model, tmp_path / "source", path := tmp_path / "opened.onnx")
    outputs = run_reference(path, make_inputs(path, {}, values={"x": [2, 3], "given": [10, 20]})).outputs
    assert [output.tolist() for output in outputs] == [[12, 23], [4, 9]]


def test_a_wheel_is_fetched_once_and_a_missing_file_is_named(tmp_path, monkeypatch):
    index = tmp_path / "index"
    index.mkdir()
    with zipfile.ZipFile(offered := index / "maker-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("maker/model.onnx", "weights")
        wheel.writestr("maker-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: maker\nVersion: 1.0\n")
        wheel.writestr("maker-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    for name, value in {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": index, "INGOT_CACHE": tmp_path}.items():
        monkeypatch.setenv(name, str(value))
    assert read_from_wheel("maker==1.0", "maker/model.onnx") == b"weights"
    offered.unlink()
    with pytest.raises(ZooError, match=r"the wheel of maker==1\.0 has no file other\.onnx"):
        read_from_wheel("maker==1.0", "other.onnx")


def test_checking_minilm_covers_every_batch_and_both_extreme_lengths():
    cases = with_extra_checks(MANIFEST.select(["minilm"], []))
    assert {case.dims["batch"] for case in cases} == set(range(1, 9))
    assert {case.dims["sequence"] for case in cases} >= {1, 512}


def test_made_up_tokens_are_in_the_vocabulary_and_masks_are_padding(encoder_file):
    inputs = make_inputs(encoder_file, {"batch": 6, "sequence": 40}, vocabulary=50)
    tokens, mask = inputs["input_ids"], inputs["attention_mask"]
    assert (tokens.dtype, tokens.shape) == (mask.dtype, mask.shape) == (np.int64, (6, 40))
    assert (tokens.min(), tokens.max()) == (0, 49)
    assert mask[0].all()
    assert mask[:, 0].all()
    assert not mask.all()
    assert (np.diff(mask) <= 0).all()


def test_given_values_take_the_input_type(encoder_file):
    inputs = make_inputs(encoder_file, {"batch": 1, "sequence": 2}, values={"input_ids": [[7.0, 9.0]]})
    np.testing.assert_array_equal(inputs["input_ids"], np.array([[7, 9]], np.int64), strict=True)


def test_a_missing_size_is_named(encoder_file):
    with pytest.raises(ZooError, match='input "input_ids" needs a size for its dimension "sequence"'):
        make_inputs(encoder_file, {"batch": 1})


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def write_half():
        with written_whole(tmp_path / "model") as path:
            path.write_text("half")
            raise ZooError

    (tmp_path / "model").write_text("old")
    with pytest.raises(ZooError):
        write_half()
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"model": "old"}


def test_a_link_or_a_pipe_is_not_replaced(tmp_path):
    (tmp_path / "link").symlink_to("file")
    with written_whole(tmp_path / "link") as path:
        path.write_text("new")
    assert (tmp_path / "file").read_text() == "new"
    os.mkfifo(tmp_path / "pipe")
    with written_whole(tmp_path / "pipe") as path:
        assert path.is_fifo()


def test_a_hub_that_hangs_up_is_asked_once(tmp_path, run_python):
    requests = []

    class HangUp(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), HangUp) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_OFFLINE": 0, "no_proxy": "*"}
        folders = {"HF_HOME": tmp_path, "HF_HUB_CACHE": tmp_path, "INGOT_CACHE": tmp_path}
        result = run_python("-m", "models.zoo", "minilm_xenova", **hub, **folders)
        server.shutdown()
    assert result.returncode == 1
    assert "could not download onnx/model.onnx of Xenova/all-MiniLM-L6-v2" in result.stderr
    assert "Traceback" not in result.stderr
    assert len(requests) == 1


@pytest.mark.parametrize(("condition", "expected"), [(True, [12, 26]), (False, [7, 12])])
def test_merged_models_keep_their_meanings_and_share_weights(tmp_path, condition, expected):
    header = '<ir_version: 8, opset_import: ["": 17]>'
    if_true = f"{header} g (float[2] x, float[2] past) => (float[2] y) <float[2] w = {{2, 3}}>"
    if_false = f"{header} g (float[2] x) => (float[2] y) <float[2] v = {{2, 3}}, float[2] w = {{5, 6}}>"
    merged = merge_models(
        "pick",
        onnx.parser.parse_model(if_true + "{ t = Mul(x, w) y = Add(t, past) }"),
        onnx.parser.parse_model(if_false + "{ t = Mul(x, v) y = Add(t, w) }"),
    )
    onnx.checker.check_model(merged, full_check=True)
    assert len(merged.graph.initializer) == 2
    onnx.save(merged, path := tmp_path / "merged.onnx")
    inputs = make_inputs(path, {}, values={"x": [1, 2], "past": [10, 20], "pick": [condition]})
    assert run_reference(path, inputs).outputs[0].tolist() == expected
