"""InferenceSession, side by side with ONNX Runtime's."""

import queue

import numpy as np
import onnx
import onnxruntime
import pytest

import ingot
from tests.python.support import on_both, text_model

RUNTIMES = [ingot, onnxruntime]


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
        arrays.append(runtime.OrtValue.ortvalue_from_numpy(arrays[1]))
        return [signature(session), *(session.run(None, {"x": x}) for x in arrays)]

    on_both(use)
    with pytest.raises(ingot.Error, match='input "x" is missing'):
        ingot.InferenceSession(model).run(None, {})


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


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_an_output_whose_rank_depends_on_the_run_lists_no_axes(runtime):
    model = text_model("m (float[N,3] x) => (float[] y) { y = Squeeze(x) }")
    session = runtime.InferenceSession(model.SerializeToString())
    assert session.get_outputs()[0].shape == []
    assert session.run(None, {"x": np.ones((1, 3), np.float32)})[0].shape == (3,)
