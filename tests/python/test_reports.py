"""Profiles, checks and inspection. The command's tests go into their contents."""

import json
import pickle

import numpy as np

import ingot


def test_a_profile_in_every_form(executable):
    machine = ingot.VirtualMachine(executable, threads=1)
    profile = machine.profile(dims={"batch": 64}, runs=5, roofline=False)
    assert (profile["runs"], profile["inputs"]["x"]) == (5, "f32[64, 4]")
    assert sorted(kernel["onnx_nodes"] for kernel in profile["kernels"]) == [
        ["/dense/MatMul", "/dense/Relu"],
        ["/shift/Add"],
    ]
    for text in (str(profile), profile.to_csv(), profile.to_trace(), profile.to_html(before=profile)):
        assert "shift" in text
    assert "/dense" in profile.table("scope", depth=1)
    assert json.loads(profile.to_json()) == dict(profile)
    copy = pickle.loads(pickle.dumps(profile))
    assert copy["total_ms"] == profile["total_ms"]
    assert "MatMul" in str(copy.compare(profile, "operator"))


def test_a_check_names_the_node(model, inputs, weight):
    y, total = np.maximum(inputs["x"] @ weight, 0), inputs["x"] + inputs["offset"]
    assert ingot.check(model, inputs, references=[y, total])
    report = ingot.check(model, inputs, references={"total": total + 1})
    assert not report
    assert "/shift/Add" in str(report)
    assert len(report["findings"]) == 1


def test_inspection(executable, weight):
    report = executable.inspect()
    assert report["weight_bytes"] >= weight.nbytes
    assert report["target"] == executable.target
    assert "f32[batch, 4]" in str(report)
    assert "/dense/MatMul" in executable.fused_graph()
    assert "main" in executable.memory_plan()
