"""What a process that serves for months counts on: bounded memory and threads, and files that may change."""

import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import ingot
from ingot._session.machines import most_spares
from tests.python.support import counting_model, resident_mib, text_model, with_initializers

START = np.arange(4, dtype=np.float32)
TABLE = np.arange(300_000, dtype=np.float32)


def overwrite(path, contents):
    """As `cp` does."""
    with path.open("wb") as file:
        file.write(contents)


def save_lookup(folder, table, inputs="int64[n] x", **options):
    """The table is stored as it is, so a compiled model could point into its file."""
    model = text_model(f"m ({inputs}) => (float[] y) {{ y = Gather(table, x) }}")
    folder.mkdir(exist_ok=True)
    onnx.save(with_initializers(model, table=table), folder / "model.onnx", location="data", **options)
    return folder / "model.onnx"


@pytest.mark.parametrize("contents", ["other weights", "nothing"])
def test_writing_into_an_artifact_leaves_a_loaded_one_alone(tmp_path, contents):
    old, new = (ingot.compile(save_lookup(tmp_path, table)) for table in (TABLE, -TABLE))
    old.save(tmp_path / "m")
    machine = ingot.VirtualMachine(ingot.load(tmp_path / "m"))
    overwrite(tmp_path / "m", new.to_bytes() if contents == "other weights" else b"")
    assert machine.run({"x": [299_999]})["y"] == 299_999


def test_an_artifact_is_mapped_on_request(tmp_path, executable, inputs, check):
    executable.save(path := tmp_path / "m")
    for mapped in (False, True):
        loaded = ingot.load(path, mapped=mapped)
        with open("/proc/self/maps") as maps:  # noqa: PTH123
            assert (str(path) in maps.read()) == mapped
        check(ingot.VirtualMachine(loaded).run(inputs), inputs)
    with pytest.raises(ingot.Error, match="only a file can be mapped"):
        ingot.load(path.read_bytes(), mapped=True)


def test_writing_into_external_data_leaves_a_compiled_model_alone(tmp_path):
    path = save_lookup(tmp_path, TABLE, save_as_external_data=True)
    machine = ingot.VirtualMachine(ingot.compile(path))
    session = ingot.InferenceSession(path, ingot.SessionOptions(cache_directory=None))
    overwrite(tmp_path / "data", (-TABLE).tobytes())
    assert (machine.run({"x": [5]})["y"], session.run(None, {"x": [5]})[0]) == (5, 5)


@pytest.mark.parametrize("is_external", [False, True])
@pytest.mark.parametrize("cache", [None, "cache"])
@pytest.mark.parametrize("inputs", ["int64[] x", "int64[n, n] x"])
def test_a_session_never_reads_its_model_again(tmp_path, inputs, cache, is_external):
    old, new = (
        save_lookup(tmp_path / name, table, inputs, save_as_external_data=is_external)
        for name, table in [("old", TABLE), ("new", -TABLE)]
    )
    options = ingot.SessionOptions(cache_directory=cache and tmp_path / cache)
    sessions = [ingot.InferenceSession(old, options) for _ in range(2)]
    for file in new.parent.iterdir():
        overwrite(old.with_name(file.name), file.read_bytes())
    feed = {"x": [[5, 299_999]]}
    assert sessions[0].run(None, feed)[0].tolist() == [[5, 299_999]]
    assert ingot.InferenceSession(old, options).run(None, feed)[0].tolist() == [[-5, -299_999]]
    for file in old.parent.iterdir():
        file.unlink()
    assert sessions[1].run(None, feed)[0].tolist() == [[5, 299_999]]


@pytest.mark.unsanitized
def test_the_model_that_a_session_holds_takes_no_memory(python, tmp_path):
    path = save_lookup(tmp_path, np.ones(2**24, "f"), "int64[] x")
    script = """
        import sys, ingot
        from tests.python.support import resident_mib
        before = resident_mib()
        session = ingot.InferenceSession(sys.argv[1])
        print(resident_mib() - before)
    """
    assert float(python(script, path)) < 16


@pytest.mark.unsanitized
def test_small_results_do_not_keep_large_buffers():
    session = ingot.InferenceSession(text_model("m (float[n] x) => (float[n] y) { y = Neg(x) }"))
    large, kept = {"x": np.ones(2**21, "f")}, []
    before = resident_mib()
    for _ in range(20):
        session.run(None, large)
        kept.append(session.run(None, {"x": START}))
    assert resident_mib() - before < 40


def test_an_item_of_a_sequence_does_not_keep_the_others():
    model = text_model("m (float[a] x, float[b] y) => (seq(float[?]) s) { s = SequenceConstruct(x, y) }")
    [[small, _]] = ingot.InferenceSession(model).run(None, {"x": START, "y": TABLE})
    assert small.flags.owndata


@pytest.mark.unsanitized
def test_memory_is_given_back_after_an_unusually_large_run():
    model = text_model("m (float[n, 1024] x) => (float[n, 1024] y) { s = Softmax(x)  y = Softmax(s) }")
    session = ingot.InferenceSession(model)
    small, large = ({"x": np.ones((rows, 1024), "f")} for rows in (1, 16384))
    session.run(None, small)
    before = resident_mib()
    session.run(None, large)
    assert resident_mib() - before < 16


def test_spare_machines_are_few_and_go_when_the_rush_is_over(monkeypatch):
    session, options = ingot.InferenceSession(counting_model()), ingot.RunOptions()
    made, make = [], ingot._core.VirtualMachine
    monkeypatch.setattr(ingot._core, "VirtualMachine", lambda *a, **k: made.append(1) or make(*a, **k))
    callers = most_spares() + 8
    with ThreadPoolExecutor(callers) as pool:
        runs = [
            pool.submit(session.run, None, {"count": 2**62, "start": START}, options) for _ in range(callers)
        ]
        deadline = time.monotonic() + 60
        while len(made) < most_spares() and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(0.2)
        options.terminate = True
        assert all(isinstance(run.exception(), ingot.Cancelled) for run in runs)
    assert len(made) == len(session._variants._machines._idle) == most_spares()
    for _ in range(20):
        session.run(None, {"count": 1, "start": START})
    assert not session._variants._machines._idle


def test_run_async_has_few_threads(caplog):
    session, answers, gate = ingot.InferenceSession(counting_model()), queue.Queue(), threading.Event()

    def callback(outputs, count, message):
        gate.wait(60)
        answers.put((count, outputs[0][1], message))

    session.run_async(None, {"count": 0, "start": START}, lambda *_: 1 / 0, None)
    before = threading.active_count()
    for count in range(300):
        session.run_async(None, {"count": count, "start": START}, callback, count)
    added = threading.active_count() - before
    gate.set()
    assert sorted(answers.get(timeout=60) for _ in range(300)) == [(i, i + 1, "") for i in range(300)]
    assert added <= most_spares()
    assert "ZeroDivisionError" in caplog.text


def test_run_async_works_in_the_child_of_a_fork(python, model_file):
    script = """
        import os, queue, sys, ingot
        session = ingot.InferenceSession(sys.argv[1])
        def ask():
            answers = queue.Queue()
            session.run_async(["total"], {"x": [[1] * 4], "offset": [[2] * 4]}, lambda *y: answers.put(y), 0)
            print(answers.get(timeout=30)[0][0].sum(), flush=True)
        ask()
        if os.fork() == 0:
            ask()
            os._exit(0)
        os.wait()
    """
    assert python(script, model_file) == "12.0\n12.0\n"
