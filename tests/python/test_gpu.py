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
