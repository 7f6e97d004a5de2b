"""The folder in which sessions keep what they compile."""

import dataclasses
import os
import signal
import subprocess
import sys
import textwrap
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import ingot
from ingot._session.compiler import SessionCompiler
from tests.python.support import text_model, with_initializers


class Cached:
    """A model `y = x + amount` with external data, and sessions of it that count their compiles."""

    def __init__(self, folder, monkeypatch):
        self.path = folder / "model.onnx"
        self.options = ingot.SessionOptions(cache_directory=folder / "cache")
        self.compiles = 0
        self.during_compile = lambda: None
        self.write(1)
        compile_variant = SessionCompiler._compile

        def counted(*arguments):
            self.compiles += 1
            self.during_compile()
            return compile_variant(*arguments)

        monkeypatch.setattr(SessionCompiler, "_compile", counted)

    def write(self, amount, operator="Add"):
        model = text_model(f"m (float[n] x) => (float[n] y) {{ y = {operator}(x, amount) }}")
        model.graph.initializer.append(numpy_helper.from_array(np.float32([amount]), "amount"))
        self.path.with_name("data").unlink(missing_ok=True)
        onnx.save(model, self.path, save_as_external_data=True, size_threshold=0, location="data")

    def use(self):
        """The result for 10, and the compiles so far."""
        return ingot.InferenceSession(self.path, self.options).run(None, {"x": [10]})[0].item(), self.compiles

    def entries(self):
        return sorted(self.options.cache_directory.iterdir())


@pytest.fixture
def cached(tmp_path, monkeypatch):
    return Cached(tmp_path, monkeypatch)


def test_the_cache_is_keyed_on_all_that_matters(cached, monkeypatch):
    assert [cached.use(), cached.use()] == [(11, 1), (11, 1)]
    cached.write(2)
    assert cached.use() == (12, 2)
    cached.write(2, "Sub")
    assert cached.use() == (8, 3)
    cached.write(1)
    cached.options.intra_op_num_threads = 1
    assert cached.use() == (11, 3)
    cached.options.add_free_dimension_override_by_name("n", 1)
    assert cached.use() == (11, 4)
    monkeypatch.setattr(ingot._core, "describe_target", lambda _: "another CPU")
    assert cached.use() == (11, 5)
    monkeypatch.setattr(ingot._core, "build_id", lambda: "another build")
    assert cached.use() == (11, 6)
    assert len(cached.entries()) == 6


def test_a_tuning_database_is_part_of_the_key(cached):
    cached.options.tuning_database = database = cached.path.with_name("tuning.jsonl")
    database.write_text("")
    assert [cached.use(), cached.use()] == [(11, 1), (11, 1)]
    cached.options.intra_op_num_threads = 13
    assert cached.use() == (11, 2)
    database.write_text("no record")
    with pytest.raises(ingot.Error, match="not a tuning database"):
        cached.use()


def test_a_damaged_entry_is_rebuilt(cached):
    cached.use()
    [entry] = cached.entries()
    whole = entry.read_bytes()
    for count, damaged in enumerate([b"", whole[:-1], whole[:999] + b"?" + whole[1000:]], 2):
        entry.write_bytes(damaged)
        assert cached.use() == (11, count)
        assert entry.read_bytes() == whole


def test_a_model_that_changes_before_its_compile_is_not_kept_for_the_old_one(cached):
    def replace_once():
        cached.during_compile = lambda: None
        cached.write(5, "Mul")

    cached.during_compile = replace_once
    assert cached.use()[0] == 50
    cached.write(1)
    assert cached.use()[0] == 11


def test_a_model_that_never_stops_changing_is_refused(cached):
    cached.during_compile = lambda: cached.write(5, "Mul")
    with pytest.raises(ingot.Error, match="changes while it is being read"):
        cached.use()


def test_weights_from_memory_are_kept_only_in_a_folder_that_is_named(tmp_path, monkeypatch, compiles):
    disk = tmp_path / "disk"
    disk.mkdir()
    monkeypatch.setenv("INGOT_CACHE", str(disk))
    table = np.arange(100_000, dtype="f")
    model = with_initializers(text_model("m (int64 x) => (float y) { y = Gather(table, x) }"), table=table)
    onnx.save(model, tmp_path / "model.onnx")
    replacing = ingot.SessionOptions()
    replacing.add_initializer("table", table)
    for source, options in [
        (model, None),
        (model.SerializeToString(), dataclasses.replace(ingot.SessionOptions(), intra_op_num_threads=1)),
        (model.SerializeToString(), onnxruntime.SessionOptions()),
        (tmp_path / "model.onnx", replacing),
    ]:
        session = ingot.InferenceSession(source, options)
        assert session.run(None, {"x": 7})[0] == 7
        assert not list(disk.iterdir())
        assert str(disk) not in Path("/proc/self/maps").read_text()

    compiles.clear()
    for _ in range(2):
        ingot.InferenceSession(model, ingot.SessionOptions(cache_directory=disk))
    assert (len(compiles), len(list(disk.iterdir()))) == (1, 1)


def test_the_entry_used_longest_ago_makes_room(cached):
    cached.use()
    [first] = cached.entries()
    other = first.with_name("mine.ingot")
    other.write_bytes(b"Not an entry")
    cached.options.cache_limit_bytes = first.stat().st_size * 5 // 2
    for amount in (2, 1, 3):
        cached.write(amount)
        cached.use()
    assert len(cached.entries()) == 3
    assert {first, other} < set(cached.entries())


def test_a_session_works_without_a_cache(cached):
    cached.options.cache_directory = cached.path / "a file is no folder"
    with pytest.warns(RuntimeWarning, match="not cached"):
        assert cached.use() == (11, 1)
    cached.options.cache_directory = None
    with warnings.catch_warnings(action="error"):
        assert cached.use() == (11, 2)


def test_the_folder_follows_the_environment(monkeypatch):
    for variable, folder in [
        ("INGOT_CACHE", "/first/artifacts"),
        ("XDG_CACHE_HOME", "/first/ingot/artifacts"),
        ("HOME", "/first/.cache/ingot/artifacts"),
    ]:
        monkeypatch.setenv(variable, "/first")
        assert ingot.SessionOptions().cache_directory == Path(folder)
        monkeypatch.delenv(variable)
    assert ingot.SessionOptions().cache_directory == Path.home() / ".cache/ingot/artifacts"


@pytest.mark.skipif(os.getuid() != 0, reason="only root can become a user who has no account")
def test_a_user_with_no_home_has_no_cache(python):
    script = """
        import os, ingot
        for variable in ("HOME", "XDG_CACHE_HOME", "INGOT_CACHE"):
            os.environ.pop(variable, None)
        os.setuid(54321)
        print(ingot.SessionOptions().cache_directory)
    """
    assert python(script) == "None\n"


def test_data_outside_the_models_folder_is_not_read_for_the_key(cached, monkeypatch):
    inner = cached.path.parent / "inner" / "model.onnx"
    inner.parent.mkdir()
    model = onnx.load(cached.path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../data"
    inner.write_bytes(model.SerializeToString())
    read = []
    monkeypatch.setattr(ingot._session.source, "digest", read.append)
    with pytest.raises(ingot.Error, match="outside"):
        ingot.InferenceSession(inner, cached.options)
    assert [source for source in read if not isinstance(source, bytes)] == [inner]


def test_what_a_killed_writer_left_is_removed_a_day_later(cached):
    cached.options.cache_directory.mkdir()
    old, recent = (cached.options.cache_directory / f".ingot-{pid}-0123abcd.partial" for pid in (1, 2))
    old.touch()
    recent.touch()
    os.utime(old, (0, 0))
    cached.use()
    assert (old.exists(), recent.exists()) == (False, True)


def test_processes_share_a_cache_whatever_befalls_them(tmp_path):
    """Files may take half an entry. Past that, one process finds the disk full and the other dies."""
    model = text_model("m (int64[1] x) => (float[1] y) { y = Gather(table, x) }")
    model.graph.initializer.append(numpy_helper.from_array(np.arange(250_000, dtype="f"), "table"))
    onnx.save(model, tmp_path / "m.onnx")
    script = textwrap.dedent("""
        import resource, signal, sys, ingot
        fate = sys.argv[1]
        if fate != "well":
            resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fate == "killed" else signal.SIG_IGN)
        options = ingot.SessionOptions(intra_op_num_threads=1, cache_directory="cache")
        print(ingot.InferenceSession("m.onnx", options).run(None, {"x": [249_999]})[0].item())
    """)

    def at_once(*fates):
        options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes = [subprocess.Popen([sys.executable, "-c", script, fate], **options) for fate in fates]
        return [(*process.communicate(timeout=120), process.returncode) for process in processes]

    (answer, warning, _), (_, _, status) = at_once("full", "killed")
    assert (answer, status) == ("249999.0\n", -signal.SIGXFSZ)
    assert "not cached" in warning
    assert not list(tmp_path.glob("cache/*.ingot"))
    assert at_once("well", "well") == [(answer, "", 0)] * 2
    [entry] = tmp_path.glob("cache/*.ingot")
    assert entry.read_bytes() == ingot.compile(model).to_bytes()


def test_compiling_needs_no_temporary_files(model, inputs, check, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    check(ingot.InferenceSession(model).run(None, inputs), inputs)
