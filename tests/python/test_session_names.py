"""The rest of what packages use of ONNX Runtime, side by side with it."""

import importlib

import numpy as np
import pytest

import ingot
from tests.python.support import on_both, text_model


def test_addresses_are_bound(model_file, inputs):
    def use(runtime):
        session = runtime.InferenceSession(model_file)
        x, total = inputs["x"].copy(), np.zeros((5, 4), "f")
        offset = runtime.OrtValue.ortvalue_from_numpy(inputs["offset"])
        binding = runtime.IOBinding(session)
        binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
        binding.bind_input("offset", offset.device_name(), 0, 1, offset.shape(), offset.data_ptr())
        binding.bind_output("total", "cpu", 0, np.float32, total.shape, total.ctypes.data)
        binding.bind_output("y", device_type="cpu")
        x *= 2
        session.run_with_iobinding(binding)
        return [total, binding.copy_outputs_to_cpu()]

    on_both(use)


def test_bad_bindings_are_refused():
    binding = ingot.IOBinding()
    for bind, cause in [
        (lambda: binding.bind_input("x", "dml", 0, np.float32, [1], 64), 'only memory on "cpu" and "cuda"'),
        (lambda: binding.bind_input("x", "cpu", 0, np.float32, [1], 0), "is null"),
        (lambda: binding.bind_input("x", "cpu", 0, 8, [1], 64), "element type 8"),
        (lambda: binding.bind_output("y", buffer_ptr=64), "needs an element type and a shape"),
    ]:
        with pytest.raises(ingot.Error, match=cause):
            bind()


def test_values_and_settings(model_file):
    def use(runtime):
        runtime.disable_telemetry_events()
        runtime.set_default_logger_verbosity(0)
        options, run_options = runtime.SessionOptions(), runtime.RunOptions()
        options.execution_order = runtime.ExecutionOrder.PRIORITY_BASED
        run_options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        session = runtime.InferenceSession(model_file, options)
        value = runtime.OrtValue.ortvalue_from_shape_and_type([2, 3], 7)
        value.update_inplace(np.arange(6).reshape(2, 3))
        half = runtime.OrtValue.ortvalue_from_numpy_with_onnx_type(np.zeros(2, np.uint16), 16)
        queries = [
            "element_type",
            "tensor_size_in_bytes",
            "has_value",
            "is_tensor_sequence",
            "is_sparse_tensor",
        ]
        return [
            run_options.get_run_config_entry("memory.enable_memory_arena_shrinkage"),
            "CPUExecutionProvider" in runtime.get_all_providers(),
            runtime.get_version_string() == runtime.__version__,
            runtime.OrtDevice.make("cpu", 0).device_type(),
            [each.name for each in session.get_input_memory_infos()],
            [session.end_profiling(), session._model_path, session._providers, options.has_providers()],
            [value.numpy(), half.data_type(), *(getattr(value, name)() for name in queries)],
        ]

    on_both(use)


@pytest.mark.parametrize("package", ["ingot", "onnxruntime"])
def test_the_exceptions_are_those_that_programs_catch(package, tmp_path):
    runtime = importlib.import_module(package)
    errors = importlib.import_module(f"{package}.capi.onnxruntime_pybind11_state")
    model = text_model(
        "m (float[n] x, float[m] k, int64[1] at) => (float[] y) { s = Add(x, k)  y = Gather(s, at) }"
    )
    session, ended = runtime.InferenceSession(model.SerializeToString()), runtime.RunOptions()
    ended.terminate = True
    feed = {"x": np.ones(2, "f"), "k": np.ones(2, "f"), "at": np.int64([0])}
    unknown = text_model("m (float x) => (float y) { y = Unknown(x) }").SerializeToString()
    for call, kind in [
        (lambda: runtime.InferenceSession(tmp_path / "absent"), errors.NoSuchFile),
        (lambda: runtime.InferenceSession(b"words"), errors.InvalidProtobuf),
        (lambda: runtime.InferenceSession(unknown), errors.InvalidGraph),
        (lambda: session.run(["absent"], feed), errors.InvalidArgument),
        (lambda: session.run(None, feed | {"absent": feed["x"]}), errors.InvalidArgument),
        (lambda: session.run(None, feed | {"x": np.ones(2, "d")}), errors.InvalidArgument),
        (lambda: session.run(None, feed | {"at": np.int64([9])}), errors.InvalidArgument),
        (lambda: session.run(None, feed | {"k": np.ones(3, "f")}), errors.Fail),
        (lambda: session.run(None, feed, ended), errors.Fail),
    ]:
        with pytest.raises(kind) as caught:
            call()
        assert isinstance(caught.value, ingot.Error) == (package == "ingot")


def test_ingot_stands_in_under_the_other_name(python):
    script = """
        import sys, ingot
        sys.modules["onnxruntime"] = ingot
        import onnxruntime.capi.onnxruntime_inference_collection as collection
        from onnxruntime import GraphOptimizationLevel, InferenceSession
        from onnxruntime.capi import _pybind_state
        from onnxruntime.capi._pybind_state import RuntimeException, get_available_providers
        from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile
        try:
            InferenceSession("absent.onnx")
        except NoSuchFile:
            print(collection.InferenceSession is InferenceSession, _pybind_state.NoSuchFile is NoSuchFile)
    """
    assert python(script) == "True True\n"
