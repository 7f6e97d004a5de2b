"""An option that would change results is honoured or refused, in either runtime's class."""

import numpy as np
import onnx
import onnxruntime
import pytest

import ingot
from tests.python.support import text_model, with_initializers

X = {"x": np.ones(3, "f")}
OTHER = np.float32([7, 8, 9])
with_either_class = pytest.mark.parametrize("runtime", [ingot, onnxruntime], ids=lambda each: each.__name__)


@pytest.fixture
def path(tmp_path):
    model = with_initializers(
        text_model("m (float[3] x) => (float[3] y) { y = Mul(x, w) }"), w=np.full(3, 2, "f")
    )
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0, location="data")
    return tmp_path / "m.onnx"


def replacing(runtime, **arrays):
    options = runtime.SessionOptions()
    for name, array in arrays.items():
        VALUES.append(runtime.OrtValue.ortvalue_from_numpy(array))
        options.add_initializer(name, VALUES[-1])
    return options


# ONNX Runtime's options do not keep them alive.
VALUES = []


@with_either_class
def test_add_initializer_is_honoured(runtime, path):
    assert ingot.InferenceSession(path).run(None, X)[0].tolist() == [2, 2, 2]
    value = OTHER.copy()
    session = ingot.InferenceSession(path, replacing(runtime, w=value, absent=OTHER))
    value[:] = 0
    assert session.run(None, X)[0].tolist() == [7, 8, 9]
    with pytest.raises(ingot.Error, match=r'"w" is f32\[3\], but the value given for it is f32\[2\]'):
        ingot.InferenceSession(path, replacing(runtime, w=OTHER[:2]))


@with_either_class
def test_add_initializer_reaches_subgraphs(runtime):
    model = text_model("""
        m (bool[1] x) => (float[3] y) {
            y = If(x) <then_branch = a () => (float[3] r) <float[3] w = {1, 2, 3}> { r = Neg(w) },
                       else_branch = b () => (float[3] r) <float[3] v = {1, 2, 3}> { r = Neg(v) }>
        }""")
    session = ingot.InferenceSession(model, replacing(runtime, w=OTHER))
    assert session.run(None, {"x": [True]})[0].tolist() == [-7, -8, -9]


@with_either_class
@pytest.mark.parametrize("form", ["value = float[3] {1, 2, 3}", "value_floats = [1.0, 2.0, 3.0]"])
def test_add_initializer_replaces_a_constant(runtime, form):
    model = text_model(f"m (float x) => (float[3] y) {{ w = Constant <{form}> ()  y = Mul(x, w) }}")
    session = ingot.InferenceSession(model, replacing(runtime, w=OTHER))
    assert session.run(None, {"x": 1})[0].tolist() == [7, 8, 9]


def test_the_cache_tells_replacements_apart(path, tmp_path):
    for value in (OTHER, -OTHER, OTHER):
        options = replacing(ingot, w=value)
        options.cache_directory = tmp_path / "cache"
        np.testing.assert_array_equal(ingot.InferenceSession(path, options).run(None, X)[0], value)
    assert len(list(options.cache_directory.iterdir())) == 2


def test_external_initializers_need_no_file(path):
    path.with_name("data").unlink()
    options = ingot.SessionOptions()
    options.add_external_initializers(["w"], [ingot.OrtValue.ortvalue_from_numpy(OTHER)])
    for source in (path, path.read_bytes()):
        assert ingot.InferenceSession(source, options).run(None, X)[0].tolist() == [7, 8, 9]
    options.add_external_initializers(["v"], [OTHER])
    with pytest.raises(ingot.Error, match='no initializer "v"'):
        ingot.InferenceSession(path, options)


@with_either_class
def test_free_dimensions_are_fixed_by_name_and_by_denotation(runtime):
    model = text_model("m (float[n, ?, m] x) => (float[] y) { y = Neg(x) }")
    model.graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_CHANNEL"
    options = runtime.SessionOptions()
    options.add_free_dimension_override_by_name("n", 2)
    options.add_free_dimension_override_by_denotation("data_channel", 3)
    session = ingot.InferenceSession(model, options)
    assert session.get_inputs()[0].shape == [2, 3, "m"]
    with pytest.raises(ingot.Error, match="has size 4 on axis 1"):
        session.run(None, {"x": np.ones((2, 4, 1), "f")})
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 5
    with pytest.raises(ingot.Error, match='cannot be 3: axis 1 of input "x" is 5'):
        ingot.InferenceSession(model, options)


@with_either_class
@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("session.set_denormal_as_zero", "1"),
        ("session.gqa_value_layout", "BNHS"),
        ("session.model_external_initializers_file_folder_path", "."),
    ],
)
def test_an_entry_that_changes_results_is_refused(runtime, path, key, value):
    options = runtime.SessionOptions()
    options.add_session_config_entry(key, value)
    with pytest.raises(ingot.Error, match=key):
        ingot.InferenceSession(path, options)


def test_what_cannot_be_read_back_from_onnx_runtimes_options_is_refused(path):
    value, contents = onnxruntime.OrtValue.ortvalue_from_numpy(OTHER), OTHER.tobytes()
    tensors, files = onnxruntime.SessionOptions(), onnxruntime.SessionOptions()
    assert ingot.InferenceSession(path, files).run(None, X)[0].tolist() == [2, 2, 2]
    tensors.add_external_initializers(["w"], [value])
    files.add_external_initializers_from_files_in_memory(["data"], [contents], [len(contents)])
    for options in (tensors, files):
        with pytest.raises(ingot.Error, match=r"use ingot\.SessionOptions"):
            ingot.InferenceSession(path, options)


def test_reading_onnx_runtimes_options_writes_nothing_and_leaves_them_as_they_were(path, monkeypatch, capfd):
    monkeypatch.chdir(path.parent)
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.optimized_model_filepath = True, "optimized.onnx"
    with pytest.warns(UserWarning, match="is ignored"):
        ingot.InferenceSession(path, options)
    assert (options.enable_profiling, options.optimized_model_filepath) == (True, "optimized.onnx")
    assert sorted(each.name for each in path.parent.iterdir()) == ["data", "m.onnx"]
    assert capfd.readouterr() == ("", "")


def test_an_adapter_in_onnx_runtimes_run_options_is_refused(tmp_path):
    model = text_model(
        "m (float[3] x, float[3] w) => (float[3] y) <float[3] w = {2, 2, 2}> { y = Mul(x, w) }"
    )
    value, file = onnxruntime.OrtValue.ortvalue_from_numpy(OTHER), onnxruntime.AdapterFormat()
    file.set_parameters({"w": value})
    file.export_adapter(str(tmp_path / "adapter"))
    adapter, options = onnxruntime.LoraAdapter(), onnxruntime.RunOptions()
    adapter.Load(str(tmp_path / "adapter"))
    session = ingot.InferenceSession(model)
    assert session.run(None, X, options)[0].tolist() == [2, 2, 2]
    options.add_active_adapter(adapter)
    with pytest.raises(ingot.Error, match="add_active_adapter"):
        session.run(None, X, options)


def test_what_ingot_cannot_do_is_refused_when_it_is_asked_for(path):
    with pytest.raises(ingot.Error, match=r"libcustom\.so"):
        ingot.SessionOptions().register_custom_ops_library("libcustom.so")
    with pytest.raises(ingot.Error, match="give each tensor"):
        ingot.SessionOptions().add_external_initializers_from_files_in_memory(["data"], [b""], [0])
    with pytest.raises(ingot.Error, match="feed the adapter"):
        ingot.RunOptions().add_active_adapter(None)
    with pytest.raises(TypeError, match="expected a SessionOptions, not list"):
        ingot.InferenceSession(path, ["CPUExecutionProvider"])
