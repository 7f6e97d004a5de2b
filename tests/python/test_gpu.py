"""Tensors on a device, with the stand-in for the CUDA driver."""

import os

import numpy as np
import pytest

import ingot


def test_tensors_stay_on_the_device_between_runs(python, model, inputs, check, build, tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(build / "lib/stand-in"), prepend=os.pathsep)
    ingot.compile(model, "cuda:sm_80").save(tmp_path / "m.ingot")
    np.savez(tmp_path / "inputs", **inputs)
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


def test_a_device_has_a_name():
    with pytest.raises(ingot.Error, match='not "tpu"'):
        ingot.Tensor([1]).to("tpu")
