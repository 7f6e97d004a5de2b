"""InferenceSession, side by side with ONNX Runtime's, and its cache."""

import queue
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import ingot
from ingot import _session
from tests.python.support import text_model

RUNTIMES = [ingot, onnxruntime]


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, np.ndarray):
        np.testing.assert_allclose(ours, theirs, atol=1e-5, strict=True)
    else:
        assert ours == theirs


def on_both(use, *arguments):
    assert_same(*(use(runtime, *arguments) for runtime in RUNTIMES))


def signature(session):
    return [[each.name, each.type, each.shape] for each in session.get_inputs() + session.get_outputs()]


def test_the_usual_calls(model_file, inputs):
    def use(runtime):
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 2
        options.inter_op_num_threads = 1
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.execution_mode = runtime.ExecutionMode.ORT_SEQUENTIAL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = runtime.InferenceSession(
            model_file, sess_options=options, providers=["CPUExecutionProvider"]
        )
        return [
            signature(session),
            session.run(None, inputs),
            session.run([], {name: x.tolist() for name, x in inputs.items()}, runtime.RunOptions()),
            session.run(output_names=["total", "y"], input_feed=inputs),
            session.run(
                ["total"], {name: runtime.OrtValue.ortvalue_from_numpy(x) for name, x in inputs.items()}
            ),
            session.get_providers(),
            session.get_provider_options(),
            session.get_overridable_initializers(),
            session.get_session_options().intra_op_num_threads,
            session.get_session_options().get_session_config_entry("session.intra_op.allow_spinning"),
            runtime.get_device(),
            "CPUExecutionProvider" in runtime.get_available_providers(),
        ]

    on_both(use)


def test_bindings_and_callbacks(model_file, inputs):
    def use(runtime):
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 2
        session = runtime.InferenceSession(model_file, options)
        values = {name: runtime.OrtValue.ortvalue_from_numpy(x) for name, x in inputs.items()}
        total = np.zeros((5, 4), np.float32)
        binding = session.io_binding()
        binding.bind_cpu_input("x", inputs["x"])
        binding.bind_ortvalue_input("offset", values["offset"])
        binding.bind_ortvalue_output("total", runtime.OrtValue.ortvalue_from_numpy(total))
        binding.bind_output("y")
        session.run_with_iobinding(binding)
        [y] = session.run_with_ort_values(["y"], values)
        answers = queue.Queue()
        session.run_async(["y"], inputs, lambda *answer: answers.put(list(answer)), "mine")
        return [
            total,
            binding.copy_outputs_to_cpu(),
            y.numpy(),
            y.shape(),
            y.data_type(),
            answers.get(timeout=60),
        ]

    on_both(use)


def test_metadata_and_gaps_in_what_is_declared():
    model = text_model("""
        m (float[?, n, 3] x, int64[2] k, bool flag, double[w] d)
            => (float[?, ?, ?] y, int64[?] z, bool other, double[w] e)
        <int64[2] k = {1, 2}> {
            y = Relu(x)
            z = Shape(x)
            other = Not(flag)
            e = Neg(d)
        }""")
    model.producer_name, model.domain, model.doc_string, model.model_version = "maker", "org.a", "About", 7
    model.graph.doc_string = "The graph"
    onnx.helper.set_model_props(model, {"names": "{0: 'cat'}", "stride": "32"})

    def use(runtime):
        options = runtime.SessionOptions()
        options.add_free_dimension_override_by_name("w", 6)
        options.add_free_dimension_override_by_name("absent", 1)
        session = runtime.InferenceSession(model.SerializeToString(), options)
        metadata = session.get_modelmeta()
        return [signature(session), *(getattr(metadata, name) for name in ingot.ModelMetadata.__match_args__)]

    on_both(use)


def test_sequences_and_optionals():
    model = text_model("""
        m (seq(float[?, ?]) items, float[n, 2] x, optional(float[n]) extra)
            => (seq(float[?, ?]) more, bool has, optional(float[n]) same) {
            more = SequenceInsert(items, x)
            has = OptionalHasElement(extra)
            same = Identity(extra)
        }""")
    x = np.arange(6, dtype=np.float32).reshape(3, 2)

    def use(runtime):
        session = runtime.InferenceSession(model.SerializeToString())
        feeds = [{"items": [x.T.copy(), x[:1]], "extra": x[:, 0].copy()}, {"items": [x], "extra": None}]
        return [
            signature(session),
            *(session.run(None, feed | {"x": x}) for feed in feeds),
            session.run(["more", "has"], {"items": [], "x": x}),
        ]

    on_both(use)
    with pytest.raises(ingot.Error, match="items of float32"):
        ingot.InferenceSession(model).run(None, {"items": [x.astype(int)], "x": x})


def test_an_input_of_unknown_rank():
    model = text_model("m (float[] x) => (float[] y) { y = Softmax(x) }")

    def use(runtime):
        session = runtime.InferenceSession(model.SerializeToString())
        arrays = [np.random.default_rng(0).random(shape, np.float32) for shape in [(3,), (2, 5), (3,)]]
        return [signature(session), *(session.run(None, {"x": x}) for x in arrays)]

    on_both(use)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_both_refuse_the_same_calls(runtime, model_file, inputs):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = runtime.InferenceSession(
            model_file, providers=[("CUDAExecutionProvider", {}), "CPUExecutionProvider"]
        )
    with pytest.raises(ValueError, match="offset"):
        session.run(None, {"x": inputs["x"]})
    for names, feed, cause in [
        (["nothing"], inputs, "nothing"),
        (None, inputs | {"more": inputs["x"]}, "more"),
    ]:
        with pytest.raises(Exception, match=cause):
            session.run(names, feed)
    with pytest.raises(AttributeError):
        runtime.SessionOptions().intra_op_threads = 1


def test_onnx_runtimes_own_options_are_taken(model_file, inputs, check):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 3
    options.enable_profiling = True
    with pytest.warns(UserWarning, match="enable_profiling is ignored"):
        session = ingot.InferenceSession(model_file, options)
    assert session.get_session_options().intra_op_num_threads == 3
    check(session.run(None, inputs, onnxruntime.RunOptions()), inputs)


class Cached:
    """A model `y = x + amount` with external data, and sessions of it that count their compiles."""

    def __init__(self, folder, monkeypatch):
        self.path = folder / "model.onnx"
        self.options = ingot.SessionOptions(cache_directory=folder / "cache")
        self.compiles = 0
        self.during_compile = lambda: None
        self.write(1)
        monkeypatch.setattr(_session, "compile", self.compile)

    def compile(self, *arguments, **options):
        self.compiles += 1
        self.during_compile()
        return ingot.compile(*arguments, **options)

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
    monkeypatch.setattr(ingot._cache, "_build_digest", lambda: "another build")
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


def test_a_model_that_changes_during_its_compile_is_not_kept(cached):
    cached.during_compile = lambda: cached.write(5, "Mul")
    assert cached.use() == (50, 1)
    cached.during_compile = lambda: None
    cached.write(1)
    assert cached.use() == (11, 2)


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
