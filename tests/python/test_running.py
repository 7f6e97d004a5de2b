"""Compiling, saving and running, and the errors of each."""

import gc
import os
import pickle
import subprocess
import sys
from types import MappingProxyType

import numpy as np
import onnx
import pytest

import ingot
from tests.python.support import text_model


def test_every_form_of_a_model_gives_the_same_artifact(model, model_file, executable, inputs, check):
    for form in (model_file, str(model_file), model.SerializeToString(), memoryview(model_file.read_bytes())):
        assert ingot.compile(form).to_bytes() == executable.to_bytes()
    outputs = ingot.VirtualMachine(executable).run(MappingProxyType(inputs))
    assert list(outputs) == ["y", "total"]
    check(outputs, inputs)


def test_the_command_makes_the_same_artifact(model_file, executable, tmp_path):
    command = [sys.executable, "-m", "ingot", "compile", model_file, "-o"]
    subprocess.run([*command, tmp_path / "m.ingot"], check=True)
    assert (tmp_path / "m.ingot").read_bytes() == executable.to_bytes()
    assert subprocess.run(command, capture_output=True, check=False).returncode == 2


def test_saving_loading_and_pickling(executable, inputs, check, tmp_path):
    path = tmp_path / os.fsdecode(b"not utf-8 \xff.ingot")
    executable.save(path)
    for copy in (ingot.load(path), ingot.load(path.read_bytes()), pickle.loads(pickle.dumps(executable))):
        check(ingot.VirtualMachine(copy).run(inputs), inputs)
    machine = pickle.loads(pickle.dumps(ingot.VirtualMachine(executable, threads=3)))
    assert machine.threads == 3
    assert b"ingot._" not in pickle.dumps(machine)
    check(machine.run(inputs), inputs)


def test_paths_and_names_need_not_be_utf8(tmp_path):
    folder = tmp_path / os.fsdecode(b"a b=\xc3\xa9 \xff")
    folder.mkdir()
    model = text_model('m (float[n__] x__) => (float[n__] y__) { ["node__"] y__ = Add(x__, w) }')
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(1, "f"), "w"))
    model.doc_string = "About __"
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0, location="data")
    (tmp_path / "data").rename(folder / "data")
    path = folder / "m.onnx"
    path.write_bytes((tmp_path / "m.onnx").read_bytes().replace(b"__", b"\xe9!"))
    (folder / "db").touch()
    x, y, n = (f"{letter}\udce9!" for letter in "xyn")

    executable = ingot.compile(path, dims={n: 2}, database=folder / "db", dump_directory=folder / "stages")
    assert executable.inputs() == [ingot.Parameter(x, "float32", (2,))]
    machine = ingot.VirtualMachine(executable, 1)
    assert machine.run({x: [1, 2]})[y].tolist() == [2, 3]
    with pytest.raises(ingot.Error, match=r"x\\xe9!"):
        machine.run({})
    profile = machine.profile(runs=1, roofline=False)
    for text in (
        profile,
        profile.to_csv(),
        profile.to_html(),
        executable.fused_graph(),
        executable.node_table(),
    ):
        assert b"node" in str(text).encode()
    assert "x?!: f32[n?!]" in str(ingot.inspect(path))

    session = ingot.InferenceSession(path, ingot.SessionOptions(cache_directory=folder / "cache"))
    assert (session.get_inputs()[0].shape, session.get_modelmeta().description) == ([n], "About \udce9!")
    assert session.run([y], {x: [1, 2]})[0].tolist() == [2, 3]


@pytest.mark.parametrize(
    "use",
    [
        ingot.compile,
        ingot.load,
        ingot.inspect,
        ingot.check,
        ingot.InferenceSession,
        ingot.tir.read,
        lambda path: ingot.compile(text_model("m (float x) => (float y) { y = Neg(x) }"), database=path),
    ],
)
def test_the_wrong_kind_of_file_is_named(use, tmp_path):
    (tmp_path / "pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    (tmp_path / "checkpoint").write_bytes(pickle.dumps({"weight": [1.5]}, 2))
    for name, cause in [
        ("pointer", "Git LFS"),
        ("checkpoint", "PyTorch"),
        ("", "directory"),
        ("no", "No such"),
    ]:
        with pytest.raises(ingot.Error, match=cause):
            use(tmp_path / name)


def test_a_machine_works_after_it_ran_out_of_memory():
    model = text_model("m (int64[2] shape, float x) => (float[?, ?] y) { y = Expand(x, shape) }")
    machine = ingot.VirtualMachine(ingot.compile(model))
    with pytest.raises(ingot.Error, match="out of memory"):
        machine.run({"shape": [2**28, 2**28], "x": 1})
    assert machine.run({"shape": [1, 2], "x": 3})["y"].tolist() == [[3, 3]]


def test_the_commands_run_any_function(ingot_run, program, tmp_path):
    functions = []
    for name, factor in [("double", 2), ("triple", 3)]:
        builder = ingot.graph.Builder(name)
        builder.result("y", builder.parameter("x", "int32", []) * factor)
        functions.append(builder.finish())
    ingot.compile(functions).save(tmp_path / "m")
    np.save(tmp_path / "x.npy", np.int32(7))
    for run in (lambda *words, **options: program("ingot")("run", *words, **options), ingot_run):
        for choice, expected in [([], "14"), (["--function", "triple"], "21")]:
            assert run("m", "--input", "x=x.npy", *choice, cwd=tmp_path).stdout.split()[-1] == expected
    program("ingot")("profile", tmp_path / "m", "--function", "triple", "--runs", 1, "--no-roofline")


def test_options_reach_the_compiler(model, tmp_path, inputs, check):
    stages = []
    fixed = ingot.compile(
        model, dims={"batch": 5}, dump_directory=tmp_path, progress=lambda *step: stages.append(step)
    )
    assert fixed.inputs()[0] == ingot.Parameter("x", "float32", (5, 4))
    assert list(tmp_path.glob("*.ll"))
    assert ("compiling kernels", 2, 2) in stages
    plain = ingot.compile(model, shapes={"x": np.array([5, 4])}, optimize=False)
    assert plain.outputs()[0].shape == (5, 3)
    assert plain.disassemble().count("launch") > fixed.disassemble().count("launch")
    check(ingot.VirtualMachine(plain).run(inputs), inputs)


def test_outputs_are_the_callers_to_keep(executable):
    machine = ingot.VirtualMachine(executable)
    kept = [
        machine.run({"x": np.full((2, 4), step, "f"), "offset": np.ones((2, 4), "f")})["total"]
        for step in range(6)
    ]
    del machine
    gc.collect()
    for step, total in enumerate(kept):
        total += 1
        np.testing.assert_array_equal(total, np.full((2, 4), step + 2))


def test_a_run_keeps_no_reference_to_its_inputs(executable, inputs):
    machine = ingot.VirtualMachine(executable)
    before = sys.getrefcount(inputs["x"])
    machine.run(inputs)
    with pytest.raises(ingot.Error):
        machine.run({"x": inputs["x"], "offset": "text"})
    after = sys.getrefcount(inputs["x"])
    assert after == before


def test_running_into_the_callers_arrays(executable, inputs, check):
    machine = ingot.VirtualMachine(executable)
    y, total = np.empty((5, 3), "f"), np.empty((5, 4), "f")
    machine.run_into(inputs, {"total": ingot.Tensor(total), "y": y})
    check([y, total], inputs)
    for unfit, cause in [
        (np.empty((3, 5), "f").T, "row-major"),
        (np.empty((5, 3), ">f"), "little-endian"),
        (np.broadcast_to(y, y.shape), "writable"),
        (np.empty((6, 3), "f"), r"6, 3"),
        (y.tolist(), "list is no array"),
    ]:
        with pytest.raises(ingot.Error, match=cause):
            machine.run_into(inputs, {"y": unfit, "total": total})
    with pytest.raises(ingot.Error, match="outputs are"):
        machine.run_into(inputs, {"y": y})


def test_timing_makes_up_what_is_not_given(executable, inputs):
    assert executable.sample_inputs({"batch": 7})["offset"].shape == (7, 4)
    latency = ingot.VirtualMachine(executable).time({"x": inputs["x"]}, runs=25)
    assert latency.runs == 25
    assert 0 < latency.min_ms <= latency.median_ms <= latency.p90_ms


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"x": np.zeros((5, 4))}, 'input "x" has dtype f64, but the model takes f32'),
        ({"x": np.zeros((5, 5), "f")}, 'input "x" has size 5 on axis 1'),
        ({"x": np.zeros((6, 4), "f")}, '"batch"'),
        ({"x": np.zeros((5, 4), "complex64")}, 'input "x": Ingot has no tensors of complex64'),
        ({"x": None}, 'input "x": Ingot has no tensors of object'),
        ({"x": [[1.0], [2.0, 3.0]]}, 'input "x": .*inhomogeneous'),
        ({"z": np.zeros(1)}, 'no input "z"; its inputs: "x", "offset"'),
        ({0: np.zeros(1)}, "0, not a string"),
    ],
)
def test_a_bad_input_is_named(executable, inputs, check, change, cause):
    machine = ingot.VirtualMachine(executable)
    with pytest.raises(ingot.Error, match=cause):
        machine.run(inputs | change)
    check(machine.run(inputs), inputs)


def test_other_mistakes_raise(model, executable, tmp_path):
    external = text_model("m (float[2] x) => (float[2] y) { y = Add(x, w) }")
    external.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(2, "f"), "w"))
    onnx.save(external, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    damaged = bytearray(executable.to_bytes())
    damaged[-100] ^= 1
    for mistake, kind, cause in [
        (lambda: ingot.compile(tmp_path / os.fsdecode(b"\xff.onnx")), ingot.Error, r"\\xff.onnx"),
        (lambda: ingot.compile(f"{tmp_path}/m.onnx\0.txt"), ingot.Error, "zero byte"),
        (lambda: ingot.compile(b"<html>"), ingot.Error, "HTML page"),
        (lambda: ingot.compile(external), ingot.Error, "must be given by its path"),
        (lambda: ingot.compile(model, "z80"), ingot.Error, "z80"),
        (lambda: ingot.compile(model, dims={"rows": 1}), ingot.Error, 'no symbolic dimension "rows"'),
        (lambda: ingot.compile(model, threads=-1), ingot.Error, "threads"),
        (lambda: ingot.compile(model, database="a\0b"), ingot.Error, "zero byte"),
        (lambda: ingot.compile(model, progress=lambda *_: 1 / 0), ZeroDivisionError, "zero"),
        (lambda: ingot.VirtualMachine(executable).run(np.ones(4)), TypeError, "dict of names"),
        (lambda: ingot.compile(3), TypeError, "not int"),
        (lambda: ingot.load(damaged), ingot.Error, "damaged"),
        (lambda: executable.save(tmp_path / "none" / "m.ingot"), ingot.Error, "none/m.ingot"),
        (lambda: ingot.VirtualMachine("m.ingot"), TypeError, "ingot.load"),
        (lambda: ingot.VirtualMachine(executable, threads=-1), ingot.Error, "threads"),
        (lambda: ingot.VirtualMachine(executable).run({}, "other"), ingot.Error, 'no function "other"'),
    ]:
        with pytest.raises(kind, match=cause) as caught:
            mistake()
        assert type(pickle.loads(pickle.dumps(caught.value))) is kind
