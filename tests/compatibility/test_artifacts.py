"""Artifacts that earlier releases wrote still load whole, and give ONNX Runtime's results."""

import json
import platform
import re

import numpy as np
import pytest

import ingot as package
from models.reference import check_outputs
from tests.compatibility import reader
from tests.compatibility.formats import current_folder, folders, read_model
from tests.frontend.text_models import run_onnxruntime

NAMES = ["x86_64", "aarch64", "cuda", "decoder"]
ARCHITECTURES = [
    pytest.param(name, marks=[] if name == platform.machine() else pytest.mark.unsanitized)
    for name in ("x86_64", "aarch64")
] + ["cuda"]
every_version = pytest.mark.parametrize("folder", folders("artifact"), ids=lambda folder: folder.name)


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def inputs_for(rows, picks):
    floats = {"x": random(rows, 4), "a": random(rows, 256), "b": random(256, 64), "bias": random(64)}
    return {**floats, "picks": np.int64(picks), "turns": np.array(rows), "flag": np.array(rows > 5)}


@every_version
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_results_and_failures_are_the_models(folder, architecture, run_on):
    artifact = folder / f"{architecture}.ingot"
    for inputs in (inputs_for(4, [3, -1]), inputs_for(11, [0, 9, 2, 2])):
        result, outputs = run_on(architecture, artifact, inputs)
        assert result.returncode == 0, result.stderr
        check_outputs(outputs, run_onnxruntime(read_model(folder / "model.txt"), inputs), 1e-4)
    for picks, culprit in [([0, 4], 'node "picked" (Gather'), ([0, 1, 2], 'node "pairs" (Reshape')]:
        result, _ = run_on(architecture, artifact, inputs_for(4, picks))
        assert result.returncode == 1
        assert culprit in result.stderr


@every_version
@pytest.mark.parametrize("refusal", ["", "no_epilogue", "none_found"])
def test_a_relu_in_a_stored_call_of_cublas_keeps_nan(folder, refusal, run_on, monkeypatch):
    monkeypatch.setenv("INGOT_STAND_IN_REFUSAL", refusal)
    inputs = inputs_for(4, [3, -1])
    inputs["a"][2, 7] = np.nan
    result, outputs = run_on("cuda", folder / "cuda.ingot", inputs)
    assert result.returncode == 0, result.stderr
    expected = np.maximum(inputs["a"] @ inputs["b"] + inputs["bias"], 0)
    np.testing.assert_allclose(outputs[1], expected, 1e-4, 1e-4, equal_nan=True)


@every_version
def test_inspect_gives_the_files_own_version(folder, ingot):
    report = json.loads(ingot("inspect", folder / "x86_64.ingot", "--json").stdout)
    assert report["format_version"] == int(folder.name)


@every_version
def test_a_decoder_of_several_variants_still_has_its_cache(folder):
    executable = package.load(folder / "decoder.ingot")
    machine, cache = package.VirtualMachine(executable, threads=1), package.KeyValueCache(executable)
    tokens = random(3, 2, 7, 4)
    for start, end in [(0, 5), (5, 6), (6, 7)]:
        total = cache.run(machine, {"fresh": tokens[:, :, start:end]})["total"]
        np.testing.assert_allclose(total, tokens[:, :, :end].sum(2, keepdims=True), atol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_the_present_version_saves_again_to_the_same_bytes(name):
    path = current_folder("artifact") / f"{name}.ingot"
    assert package.load(path).to_bytes() == path.read_bytes()


def words_of_tensor(fields):
    return [fields["buffer"], fields["dtype"], *fields["shape"]]


def words_of(name, fields):
    """Those of an instruction's line in a listing."""
    fields = dict(fields)
    if name == "call_host":
        outputs = [
            word
            for each in fields["outputs"]
            for word in [*words_of_tensor(each), "in", "slot", str(each["slot"])]
        ]
        inputs = [word for each in fields["inputs"] for word in words_of_tensor(each)]
        return [*outputs, name, str(fields["call_site"]), *inputs]
    result = [fields.pop("result")] if "result" in fields else []
    return [*result, fields.pop("operation", name), *re.findall(r"-?\w+", str(list(fields.values())))]


@pytest.mark.parametrize("name", NAMES[:3])
def test_the_docs_state_the_present_version(name, ingot):
    path = current_folder("artifact") / f"{name}.ingot"
    sections = reader.read_sections(path.read_bytes())
    parts = ("target", "functions", "kernels", "constants", "strings", "host")
    program = {key: value for part in parts for key, value in reader.decode(part, sections[part]).items()}
    if name == "cuda":
        assert reader.decode("GpuCode", sections["code"])["architecture"] == 80

    report = json.loads(ingot("inspect", path, "--json").stdout)
    (function,) = program["functions"]
    assert (report["target"], report["cpu_features"]) == (program["target"], program["cpu_features"])
    for side in ("inputs", "outputs"):
        assert [{key: each[key] for key in ("name", "dtype", "shape")} for each in report[side]] == function[
            side
        ]
    assert program["strings"] == [["0"]]
    assert report["host_functions"] == sorted(each["name"] for each in program["host_functions"])
    fates = {node["name"]: node["fate"] for node in report["onnx_nodes"]}
    assert all(fates[absent["node"]["name"]] == absent["fate"] for absent in program["absent_nodes"])

    lines = ingot("inspect", path, "--bytecode").stdout.splitlines()[1:]
    listing = [re.findall(r"-?\w+", line.split(";")[0])[1:] for line in lines]
    assert listing == [words_of(*instruction) for instruction in function["code"]]
    every_word = {*reader.OPCODES.values(), *reader.LAYOUTS["Operation"].split()[2:]} - {"compute"}
    assert every_word - {word for words in listing for word in words} == {"write_integer", "observe"}
