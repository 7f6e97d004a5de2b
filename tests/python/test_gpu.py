"""Tensors on a device, with the stand-in for the CUDA driver."""

import os

import numpy as np
import pytest

import ingot


@pytest.fixture
def on_gpu(model, inputs, build, tmp_path, monkeypatch):
    """Leaves m.ingot and inputs.npz in the test's folder."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(build / "lib/stand-in"), prepend=os.pathsep)
    ingot.compile(model, "cuda:sm_80").save(tmp_path / "m.ingot")
    np.savez(tmp_path / "inputs", **inputs)


@pytest.mark.usefixtures("on_gpu")
def test_tensors_stay_on_the_device_between_runs(python, inputs, check, tmp_path):
    script = """
        import os, sys, numpy, ingot
        from tests.python.support import Producer
        os.chdir(sys.argv[1])
        machine = ingot.VirtualMachine(ingot.load("m.ingot"), outputs_on_device=True)
        inputs = numpy.load("inputs.npz")
        offset = ingot.Tensor(inputs["offset"]).to("cuda")
        total = machine.run_tensors({"x": inputs["x"], "offset": offset})["total"]
        print(total, total.__dlpack_device__())
        numpy.savez("outputs", **machine.run({"x": Producer(total), "offset": offset}))
    """
    assert python(script, tmp_path) == "<ingot.Tensor float32[5, 4] on cuda:0> (2, 0)\n"
    check(dict(np.load(tmp_path / "outputs.npz")), inputs | {"x": inputs["x"] + inputs["offset"]})


@pytest.mark.usefixtures("on_gpu")
@pytest.mark.parametrize(
    ("kind", "waits_for_all"), [("Current", False), ("Unversioned", False), ("WithoutStreams", True)]
)
def test_a_run_follows_the_work_of_a_producer(python, inputs, check, tmp_path, kind, waits_for_all):
    script = """
        import os, sys, numpy, ingot
        from tests.python import gpu_library
        os.chdir(sys.argv[1])
        produce, gpu = getattr(gpu_library, sys.argv[2]), gpu_library.open_gpu()
        machine = ingot.VirtualMachine(ingot.load("m.ingot"))
        inputs = dict(numpy.load("inputs.npz"))
        machine.run(inputs)
        x = produce(gpu, inputs["x"])
        unrelated = gpu_library.start_reading(gpu, x.tensor, gpu.create("cuStreamCreate", 1).value, -1)
        numpy.savez("outputs", **machine.run(inputs | {"x": x}))
        print(not numpy.isnan(unrelated).any())

        assert (ingot.Tensor(produce(gpu, inputs["x"])).numpy() == inputs["x"]).all()

        total = produce(gpu, inputs["x"])
        machine.run_into(inputs, {"y": numpy.empty((5, 3), "f"), "total": total})
        gpu.wait()
        assert (total.tensor.numpy() == inputs["x"] + inputs["offset"]).all()
    """
    assert python(script, tmp_path, kind) == f"{waits_for_all}\n"
    check(dict(np.load(tmp_path / "outputs.npz")), inputs)


@pytest.mark.usefixtures("on_gpu")
@pytest.mark.parametrize("stream", ["None", "1", "gpu.stream.value"])
def test_an_output_is_not_reused_while_a_consumer_has_yet_to_read_it(python, inputs, tmp_path, stream):
    script = f"""
        import os, sys, numpy, ingot
        from tests.python import gpu_library
        os.chdir(sys.argv[1])
        gpu = gpu_library.open_gpu()
        machine = ingot.VirtualMachine(ingot.load("m.ingot"), outputs_on_device=True)
        inputs = dict(numpy.load("inputs.npz"))
        stream = {stream}
        total = gpu_library.start_reading(gpu, machine.run_tensors(inputs)["total"], stream or 0, stream)
        for _ in range(2):
            machine.run_tensors(inputs | dict(x=inputs["x"] + 1))
        gpu.call("cuCtxSynchronize")
        numpy.save("total", total)
    """
    python(script, tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "total.npy"), inputs["x"] + inputs["offset"])


def test_a_device_has_a_name():
    with pytest.raises(ingot.Error, match='not "tpu"'):
        ingot.Tensor([1]).to("tpu")


@pytest.mark.usefixtures("on_gpu")
def test_a_session_runs_on_the_gpu_with_bound_memory(python, model_file, inputs, check, tmp_path):
    script = """
        import os, sys, numpy, ingot as ort
        os.chdir(sys.argv[1])
        inputs = dict(numpy.load("inputs.npz"))
        session = ort.InferenceSession(sys.argv[2], providers=ort.get_available_providers())
        names = [output.name for output in session.get_outputs()]
        numpy.savez("plain", **dict(zip(names, session.run(None, inputs))))

        x, offset = (ort.OrtValue.ortvalue_from_numpy(inputs[name], "cuda", 0) for name in ("x", "offset"))
        total = ort.OrtValue.ortvalue_from_shape_and_type(x.shape(), numpy.float32, "cuda", 0)
        binding = session.io_binding()
        binding.bind_input("x", "cuda", 0, numpy.float32, x.shape(), x.data_ptr())
        binding.bind_ortvalue_input("offset", offset)
        for name in names:
            binding.bind_output(name, "cuda")
        binding.bind_output("total", "cuda", 0, numpy.float32, total.shape(), total.data_ptr())
        x.update_inplace(2 * inputs["x"])
        for file in ("bound", "moved"):
            session.run_with_iobinding(binding)
            numpy.savez(file, **dict(zip(names, binding.copy_outputs_to_cpu())) | {"total": total.numpy()})
            print(session.get_providers(), {value.device_name() for value in binding.get_outputs()})
            total.update_inplace(offset.numpy() * numpy.ones_like(inputs["x"]))
            session.set_providers(["CPUExecutionProvider"])
    """
    assert python(script, tmp_path, model_file).splitlines() == [
        "['CUDAExecutionProvider', 'CPUExecutionProvider'] {'cuda'}",
        "['CPUExecutionProvider'] {'cuda'}",
    ]
    check(dict(np.load(tmp_path / "plain.npz")), inputs)
    for name in ("bound", "moved"):
        check(dict(np.load(tmp_path / f"{name}.npz")), inputs | {"x": 2 * inputs["x"]})


@pytest.mark.usefixtures("on_gpu")
def test_a_session_on_the_gpu_gives_sequences_and_only_the_outputs_asked_for(python):
    script = """
        import numpy, ingot
        from tests.frontend.text_models import parse
        model = parse("(float[2,3] x) => (seq(float) rows, y) { rows = SplitToSequence(x)  y = Neg(x) }")
        providers = [("CUDAExecutionProvider", {"use_tf32": 1})]
        session = ingot.InferenceSession(model.SerializeToString(), providers=providers)
        feed = {"x": numpy.arange(6, dtype=numpy.float32).reshape(2, 3)}
        print([row.tolist() for row in session.run(["rows"], feed)[0]], session.run(["y"], feed)[0].sum())
        print(session.get_provider_options()["CUDAExecutionProvider"])
    """
    assert python(script).splitlines() == [
        "[[[0.0, 1.0, 2.0]], [[3.0, 4.0, 5.0]]] -15.0",
        "{'device_id': '0', 'use_tf32': '1'}",
    ]


@pytest.mark.usefixtures("on_gpu")
@pytest.mark.parametrize(
    "test",
    [
        "test_a_cache_and_ordinary_runs_agree_with_the_peer(decoder, peer)",
        "test_truncating_and_reordering(decoder, peer)",
        "test_group_query_attention()",
        "test_any_operator_may_read_a_cache()",
    ],
    ids=lambda call: call.partition("(")[0].removeprefix("test_"),
)
def test_a_cache_grows_in_place_on_the_gpu(python, test, monkeypatch):
    """The checks are those that the CPU's cache has to pass."""
    monkeypatch.setenv("INGOT_PTXAS", "")
    script = f"""
        import functools, ingot
        ingot.compile = functools.partial(ingot.compile, target="cuda:sm_80")
        from tests.python.test_key_value_cache import *
        decoder = ingot.compile(small_decoder())
        peer = onnxruntime.InferenceSession(small_decoder().SerializeToString())
        {test}
        print(decoder.functions)
    """
    assert python(script) == "['main', 'cached']\n"
