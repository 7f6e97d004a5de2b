"""Model files, external data and tensor files, and the messages for bad ones."""

import json
import pickle

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.frontend.text_models import parse

RELU = parse("(float[2] x) => (y) { y = Relu(x) }").SerializeToString()
WEIGHT = np.random.default_rng(0).standard_normal(20000, np.float32)
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n"


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "it is empty"),
        (LFS_POINTER, "it is a Git LFS pointer"),
        (b"\n<!DOCTYPE html><html></html>", "it is an HTML page"),
        (b"PK\x03\x04\x00\x00archive/data.pkl", "it is a zip archive, such as a PyTorch checkpoint"),
        (pickle.dumps({"weight": 1}, 2), "it is a Python pickle"),
        (b'\x0a\0\0\0\0\0\0\0{"a":{}}  ', "it is a safetensors file"),
        (RELU[:20], "it is cut short or damaged"),
        (b"Some words.", "it does not start as one does"),
    ],
)
def test_a_file_that_is_no_model_is_named_for_what_it_is(ingot, tmp_path, contents, cause):
    path = tmp_path / "model.onnx"
    path.write_bytes(contents)
    assert f'"{path}" is not an ONNX model: {cause}' in ingot.error("compile", path, "-o", tmp_path / "out")


def save_external(path, location, **entries):
    model = parse("(float x) => (y) { y = Add(x, w) }")
    tensor = model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=WEIGHT.shape)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def run_with_zero(ingot, path, tmp_path):
    np.save(tmp_path / "x.npy", np.float32(0))
    ingot("run", path, "--input", f"x={tmp_path / 'x.npy'}", "--output-dir", tmp_path)
    return np.load(tmp_path / "output_0.npy")


@pytest.mark.parametrize("offset", [0, 3, 4096])
def test_external_data_is_read_at_any_offset(ingot, tmp_path, offset):
    (tmp_path / "data").write_bytes(bytes(offset) + WEIGHT.tobytes())
    path = save_external(tmp_path / "model.onnx", "data", offset=offset)
    np.testing.assert_array_equal(run_with_zero(ingot, path, tmp_path), WEIGHT)


def test_external_data_may_lie_below_a_model_in_the_working_folder(ingot, tmp_path):
    (tmp_path / "poids é").mkdir()
    (tmp_path / "poids é" / "data").write_bytes(WEIGHT.tobytes())
    save_external(tmp_path / "model.onnx", "./poids é/data")
    ingot("compile", "model.onnx", "-o", "model.ingot", cwd=tmp_path)
    np.testing.assert_array_equal(run_with_zero(ingot, tmp_path / "model.ingot", tmp_path), WEIGHT)


def test_external_data_works_in_a_cache_of_links(ingot, tmp_path):
    save_external(tmp_path / "blobs" / "1", "model.data")
    (tmp_path / "blobs" / "2").write_bytes(WEIGHT.tobytes())
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot" / "model.onnx").symlink_to("../blobs/1")
    (tmp_path / "snapshot" / "model.data").symlink_to("../blobs/2")
    np.testing.assert_array_equal(
        run_with_zero(ingot, tmp_path / "snapshot" / "model.onnx", tmp_path), WEIGHT
    )


def test_a_length_of_zero_stands_for_that_of_the_tensor(ingot, tmp_path):
    (tmp_path / "data").write_bytes(bytes(8) + WEIGHT.tobytes() + bytes(8))
    path = save_external(tmp_path / "model.onnx", "data", offset=8, length=0)
    np.testing.assert_array_equal(run_with_zero(ingot, path, tmp_path), WEIGHT)


@pytest.mark.parametrize("model_blob", ["models--a--b/blobs/1", "blobs/aa/1"])
@pytest.mark.parametrize("data_blob", ["models--a--b/blobs/2", "blobs/bb/2", "models--c--d/blobs/2", "token"])
def test_links_in_hugging_faces_cache_lead_only_to_its_blobs(ingot, tmp_path, model_blob, data_blob):
    snapshot = tmp_path / "models--a--b/snapshots/0123/onnx"
    snapshot.mkdir(parents=True)
    for name, blob in {"model.onnx": model_blob, "model.data": data_blob}.items():
        (tmp_path / blob).parent.mkdir(parents=True, exist_ok=True)
        (snapshot / name).symlink_to(f"../../../../{blob}")
    save_external(tmp_path / model_blob, "model.data")
    (tmp_path / data_blob).write_bytes(WEIGHT.tobytes())
    if data_blob.startswith(("blobs", "models--a--b")):
        np.testing.assert_array_equal(run_with_zero(ingot, snapshot / "model.onnx", tmp_path), WEIGHT)
    else:
        assert "lies outside" in ingot.error("compile", snapshot / "model.onnx", "-o", tmp_path / "out")


@pytest.mark.parametrize(
    ("location", "entries", "cause"),
    [
        ("../outside", {}, "lies outside the model's folder"),
        ("{root}/outside", {}, "lies outside the model's folder"),
        ("link", {}, "lies outside the model's folder"),
        ("{root}/model/data", {}, "lies outside the model's folder"),
        ("below/../../outside", {}, "lies outside the model's folder"),
        ("above/outside", {}, "lies outside the model's folder"),
        ("../model_2/data", {}, "lies outside the model's folder"),
        ("data\0.txt", {}, "is not the name of a file"),
        ("", {}, "is not the name of a file"),
        (".", {}, "it is a directory"),
        ("loop", {}, "Too many levels of symbolic links"),
        ("absent", {}, 'absent" is missing'),
        ("dangling", {}, 'dangling" is missing'),
        ("pointer", {}, "is a Git LFS pointer"),
        ("page", {}, "is an HTML page"),
        ("data", {"offset": 2**64 - 1}, "is cut short"),
        ("data", {"offset": 4}, "is cut short: it has 80000 bytes, but 80000 are needed from offset 4"),
        ("data", {"offset": -1}, 'the offset of its external data is "-1"'),
        ("data", {"length": 8}, "it holds 8 bytes, but f32[20000] takes 80000"),
    ],
)
def test_bad_external_data_is_refused(ingot, tmp_path, location, entries, cause):
    path = save_external(tmp_path / "model" / "model.onnx", location.format(root=tmp_path), **entries)
    for file in (tmp_path / "outside", path.with_name("data")):
        file.write_bytes(WEIGHT.tobytes())
    for name, target in {"link": "../outside", "above": "..", "loop": "loop", "dangling": "absent"}.items():
        path.with_name(name).symlink_to(target)
    path.with_name("page").write_bytes(b"<!DOCTYPE html>".ljust(WEIGHT.nbytes))
    path.with_name("pointer").write_bytes(LFS_POINTER)
    message = ingot.error("compile", path, "-o", tmp_path / "out")
    assert 'initializer "w": ' in message
    assert cause in message


def test_inspect_needs_no_external_data(ingot, tmp_path):
    summary = json.loads(ingot("inspect", save_external(tmp_path / "model.onnx", "absent"), "--json").stdout)
    assert summary["operators"] == {"Add": 1}
    assert "absent" in summary["faults"][0]


def test_sparse_initializers_are_filled_in(compiled):
    model = parse("(float x) => (y) { y = Add(x, w) }")
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    indices = numpy_helper.from_array(np.int64([[0, 2], [1, 0]]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 3]))
    assert compiled(model)(x=np.float32(1))[0].tolist() == [[1, 1, 6], [8, 1, 1]]


FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]


@pytest.mark.parametrize(
    "name", [*FLOAT8, "float8_e8m0fnu", "float4_e2m1fn", "int4", "uint4", "int2", "uint2"]
)
def test_every_value_of_a_narrow_type_survives_files_and_casts(compiled, name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    number = helper.np_dtype_to_tensor_dtype(dtype)
    bits = (ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo)(dtype).bits
    every = np.arange(2**bits + 1).clip(max=2**bits - 1).astype(np.uint8).view(dtype)
    program = compiled(
        f"""({TensorProto.DataType.Name(number).lower()}[L] x) => (wide, back) {{
            wide = Cast <to = 1> (x)
            back = Cast <to = {number}, saturate = 0> (wide) }}""",
        opset=25,
    )
    for output in program(x=every):
        np.testing.assert_array_equal(output.astype(np.float32), every.astype(np.float32))


@pytest.mark.parametrize("name", [*FLOAT8, "float4_e2m1fn"])
def test_narrow_floats_round_as_another_implementation_does(compiled, name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    every_half = np.arange(2**16, dtype=np.uint16).view(np.float16)
    x = every_half[~np.isnan(every_half)]
    number = helper.np_dtype_to_tensor_dtype(dtype)
    text = f"(float16[L] x) => (y) {{ y = Cast <to = {number}, saturate = 0> (x) }}"
    [actual] = compiled(text, opset=25)(x=x)
    np.testing.assert_array_equal(actual.astype(np.float32), x.astype(dtype).astype(np.float32))


def test_a_bad_tensor_file_is_refused(ingot, save, tmp_path):
    model, path = save("(float[2] x) => (y) { y = Relu(x) }"), tmp_path / "x.pb"
    path.write_bytes(b"Some words.")
    assert "is not an ONNX tensor file" in ingot.error("run", model, "--input", f"x={path}")
    path.write_bytes(LFS_POINTER)
    assert "it is a Git LFS pointer" in ingot.error("run", model, "--input", f"x={path}")
    onnx.save_tensor(TensorProto(data_type=TensorProto.FLOAT, dims=[2], float_data=[1]), path)
    assert "it holds 4 bytes, but f32[2] takes 8" in ingot.error("run", model, "--input", f"x={path}")
