"""What each subcommand does with good input."""

import csv
import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper


def assert_outputs(outputs, expected):
    for output, array in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(output, array, atol=1e-5, strict=True)


@pytest.mark.parametrize("source", ["artifact", "model"])
def test_run_writes_npy(ingot, request, source, input_options, arrays, expected, tmp_path):
    folder = tmp_path / "new" / "folder"
    result = ingot("run", *input_options(arrays), request.getfixturevalue(source), "--output-dir", folder)
    assert_outputs([np.load(path) for path in sorted(folder.iterdir())], expected)
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["output", "y", "total"]


def test_run_reads_and_writes_pb(ingot, artifact, arrays, expected, tmp_path):
    for name, array in arrays.items():
        onnx.save_tensor(numpy_helper.from_array(array), tmp_path / f"{name}.pb")
    inputs = [f"--input={name}={name}.pb" for name in arrays]
    ingot(
        "run", artifact, *inputs, "--output-dir", ".", "--output-format", "pb", "--threads", 3, cwd=tmp_path
    )
    tensors = [onnx.load_tensor(tmp_path / f"output_{index}.pb") for index in range(2)]
    assert [tensor.name for tensor in tensors] == ["y", "total"]
    assert_outputs(map(numpy_helper.to_array, tensors), expected)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">i2", "u4", ">i8", "f2", ">f4", "f8"])
def test_run_keeps_what_numpy_saved(ingot, save_model, input_options, dtype, tmp_path):
    array = np.asfortranarray(np.random.default_rng(2).integers(0, 100, (2, 3, 4)).astype(dtype))
    native = array.astype(array.dtype.newbyteorder("="))
    kind = (helper.np_dtype_to_tensor_dtype(native.dtype), array.shape)
    model = save_model([helper.make_node("Identity", ["x"], ["y"])], {"x": kind}, {"y": kind})
    ingot("run", model, *input_options({"x": array}), "--output-dir", tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), native, strict=True)


def test_compile_gives_the_same_bytes(ingot, model, artifact, tmp_path):
    assert not ingot("compile", model, "-o", tmp_path / "again.ingot").stdout
    assert (tmp_path / "again.ingot").read_bytes() == artifact.read_bytes()


@pytest.mark.parametrize("options", [["--dim", "batch=7"], ["--shape", "x=7x4", "--shape", "offset=7x4"]])
def test_compile_fixes_sizes(ingot, model, options, tmp_path):
    ingot("compile", *options, model, "-o", tmp_path / "fixed.ingot")
    description = json.loads(ingot("inspect", tmp_path / "fixed.ingot", "--json").stdout)
    assert [output["shape"] for output in description["outputs"]] == [[7, 3], [7, 4]]


def test_compile_dumps_its_stages(ingot, model, tmp_path):
    ingot("compile", model, "-o", tmp_path / "model.ingot", "--dump-ir", tmp_path / "stages")
    assert any((tmp_path / "stages").rglob("*.ll"))


def test_bench_prints_json(ingot, artifact):
    result = ingot("bench", artifact, "--runs", 4, "--threads", 2, "--json")
    report = json.loads(result.stdout)
    assert (report["runs"], report["threads"]) == (4, 2)
    assert 0 <= report["min_ms"] <= report["median_ms"] <= report["p90_ms"]
    assert report["load_ms"] > 0
    assert "assuming batch=1" in result.stderr


def test_bench_takes_sizes_from_options_and_inputs(ingot, artifact, input_options, arrays):
    for options in (["--dim", "batch=5"], input_options({"x": arrays["x"]})):
        result = ingot("bench", artifact, "--min-time", 0, "--json", *options)
        assert json.loads(result.stdout)["inputs"] == {"x": "f32[5, 4]", "offset": "f32[5, 4]"}
        assert not result.stderr


def test_profile_names_every_node(ingot, artifact, tmp_path):
    report = json.loads(ingot("profile", artifact, "--runs", 1, "--json", "--csv", tmp_path / "p.csv").stdout)
    kernels = report["kernels"]
    nodes = {node for kernel in kernels for node in kernel["onnx_nodes"]}
    assert nodes == {"/dense/MatMul", "/dense/Relu", "/shift/Add"}
    assert all(kernel["calls"] == 1 for kernel in kernels)
    assert sum(kernel["total_ms"] for kernel in kernels) <= report["total_ms"]
    rows = csv.DictReader((tmp_path / "p.csv").read_text().splitlines())
    assert [row["name"] for row in rows] == [kernel["name"] for kernel in kernels]


@pytest.mark.parametrize("source", ["artifact", "model"])
def test_inspect_shows_the_signature(ingot, request, source):
    path = request.getfixturevalue(source)
    assert "offset: f32[batch, 4]" in ingot("inspect", path).stdout
    description = json.loads(ingot("inspect", path, "--json").stdout)
    assert [(output["name"], output["type"]) for output in description["outputs"]] == [
        ("y", "f32[batch, 3]"),
        ("total", "f32[batch, 4]"),
    ]


def test_help_and_version(ingot):
    assert "--min-time" in ingot("bench", "--help").stdout
    assert ingot("--version").stdout.startswith("ingot ")
