import json
import signal
import subprocess
import time

import numpy as np
import pytest
from onnx import TensorProto, helper


@pytest.fixture(scope="module")
def dense(save_model):
    """The path of y = relu(x @ weight), and the weight."""
    weight = np.random.default_rng(0).standard_normal((32, 64), np.float32)
    nodes = [helper.make_node("MatMul", ["x", "weight"], ["p"]), helper.make_node("Relu", ["p"], ["y"])]
    inputs, outputs = {"x": (TensorProto.FLOAT, ["rows", 32])}, {"y": (TensorProto.FLOAT, ["rows", 64])}
    return save_model(nodes, inputs, outputs, {"weight": weight}), weight


def trials_in(database):
    records = [json.loads(line) for line in database.read_text().split("\n")[:-1]]
    return [record for record in records if record["stage"] == "trial"]


def test_tune_then_compile_and_inspect(ingot, dense, tmp_path, input_options):
    model, weight = dense
    database, artifact = tmp_path / "tuning.jsonl", tmp_path / "tuned.ingot"
    options = ["--db", database, "--threads", 1]
    report = json.loads(ingot("tune", model, *options, "--trials", 4, "--size", "rows=8,64", "--json").stdout)
    assert (report["trials"], report["status"]) == (4, "the trials are used up")
    trials = trials_in(database)
    assert [timing["sizes"] for timing in trials[0]["timings"]] == ["rows=8", "rows=64"]
    assert not any("failure" in record for record in trials)

    # Which candidate wins is up to the machine, so one is declared the winner.
    timings = [{"sizes": "", "ms": 1, "default_ms": 2}]
    database.write_text(json.dumps({**trials[-1], "stage": "repeat", "timings": timings}, sort_keys=True))
    # The version for one row was not measured.
    assert "1 of 2 kernels used a record" in ingot("compile", model, "-o", artifact, *options).stderr
    x = np.random.default_rng(1).standard_normal((37, 32), np.float32)
    ingot("run", artifact, *input_options({"x": x}), "--output-dir", tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), np.maximum(x @ weight, 0), atol=1e-4)

    assert "2.00x" in ingot("inspect", database).stdout
    assert (
        json.loads(ingot("inspect", database, "--json").stdout)["kernels"][0]["knobs"] == trials[-1]["knobs"]
    )
    message = ingot("compile", model, "-o", artifact, "--db", database, "--threads", 3).stderr
    assert "warning: " in message
    assert "0 of 2 kernels used a record" in message


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_tuner_keeps_its_trials(ingot, dense, tmp_path, ending):
    database = tmp_path / "tuning.jsonl"
    database.touch()
    command = [ingot.path, "tune", dense[0], "--db", database, "--threads", "1", "--size", "rows=64"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as tuner:
        while tuner.poll() is None and len(trials_in(database)) < 2:
            time.sleep(0.02)
        tuner.send_signal(ending)
        # This also waits for the worker, which holds the same pipe.
        output = tuner.communicate(timeout=120)[0]
    assert tuner.returncode == -ending
    assert ("interrupted" in output) == (ending == signal.SIGINT)
    before = trials_in(database)
    ingot(*command[1:], "--trials", 1)
    after = trials_in(database)
    assert after[:-1] == before
    assert len({(record["program"], record["trace"]) for record in after}) == len(after)


def test_candidates_are_listed_for_another_machine(ingot, dense):
    lines = ingot(
        "tune", dense[0], "--list", 5, "--size", "rows=64", "--target", "aarch64"
    ).stdout.splitlines()
    assert lines[0].endswith(" default")
    assert len(set(lines)) == 5


def test_mistakes_are_named_and_spoil_nothing(ingot, dense, tmp_path):
    model, database = dense[0], tmp_path / "tuning.jsonl"
    contents = model.read_bytes()
    assert "is not a tuning database" in ingot.error("tune", model, "--db", model)
    assert model.read_bytes() == contents
    assert "missing.jsonl" in ingot.error(
        "compile", model, "-o", tmp_path / "m", "--db", tmp_path / "missing.jsonl"
    )
    assert "cannot add to" in ingot.error("tune", model, "--db", tmp_path / "no/folder")
    assert '"rows"' in ingot.error("tune", model, "--db", database, "--size", "batch=4")
    assert "would replace the database" in ingot.error("compile", model, "-o", database, "--db", database)
    assert "--db" in ingot.error("tune", model, status=2)
    assert "--time" in ingot.error("tune", model, "--db", database, "--time", "nan", status=2)
