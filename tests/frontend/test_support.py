"""`ingot inspect` on an ONNX file is a dry run of the import."""

import json

import pytest


@pytest.fixture
def inspect(ingot, save):
    return lambda text, opset=21: json.loads(ingot("inspect", save(text, opset), "--json").stdout)


def names(verdicts):
    return [verdict["node"] for verdict in verdicts]


def test_a_model_that_imports(inspect):
    report = inspect("(float[N,3] x) => (y) { y = Relu(x) }")
    assert report["imports"]
    assert report["refused"] == report["unchecked"] == report["faults"] == report["unsupported"] == []


def test_each_refusal_has_the_reason_that_a_compile_gives(ingot, inspect, refusal, save):
    text = """(float[N,3] x, float[4,2] w) => (c, d) <int64[4] pads = {0, 1, 0, 1}> {
        [padded] a = Pad <mode = "mirror"> (x, pads)
        [misspelt] b = Softmax <axes = 0> (a)
        [fine] r = Relu(b)
        [product] c = MatMul(r, w)
        [again] d = Softmax <axis = 7> (x) }"""
    report = inspect(text)
    assert not report["imports"]
    # The product can be faulted only by one who knows that the Pad gives five columns.
    assert names(report["refused"]) == ["padded", "misspelt", "product", "again"]
    assert report["unchecked"] == []
    assert report["refused"][0]["reason"] in refusal(text)
    assert report["refused"][1] == {
        "node": "misspelt",
        "op_type": "Softmax",
        "opset": 21,
        "outermost": "misspelt",
        "reason": 'the attribute "axes" is not supported',
    }
    assert {"op_type": "Softmax", "opset": 21, "nodes": 2, "first_node": "misspelt"} in report["unsupported"]
    shown = ingot("inspect", save(text)).stdout
    assert all(verdict["reason"] in shown for verdict in report["refused"])


def test_declared_types_carry_on_past_an_unknown_operator(inspect):
    report = inspect("""(float[N,3] x) => (z, wrong, right) <float[N,3] known, int64[2] shape, float[N,3] y> {
        [custom] known, shape, unknown = local.Custom(x)
        [blind] y = Relu(unknown)
        [after] z = Softmax <axis = 2> (y)
        [bad] wrong = Flatten <axis = 5> (known)
        [good] right = Reshape(x, shape) }""")
    assert names(report["refused"]) == ["custom", "after", "bad"]
    assert report["refused"][0]["reason"] == "local.Custom is not supported"
    assert [(each["node"], each["reason"]) for each in report["unchecked"]] == [
        ("blind", 'the type of "unknown" is not known')
    ]


def test_bodies_are_searched_and_each_node_is_listed_once(inspect):
    report = inspect("""(float[2] x, bool c, int64 n) => (y, z, u, v) {
        [loop] y = Loop(n, c, x) <body = body (i, go, s) => (go, t) {
            [inner] e = Exp <base = 2> (s)
            t = Concat <axis = 0> (e, s) }>
        [branch] z = If(c) <then_branch = a () => (r) { [lacking] r = local.Custom(x) },
                            else_branch = b () => (q) { q = Neg(x) }>
        [one] u = local.Wrapper(x)
        [two] v = local.Wrapper(u) }
        <domain: "local", opset_import: ["" : 21]>
        Wrapper (x) => (y) { [misspelt] y = Softmax <axes = 0> (x) }""")
    assert [(each["node"], each["outermost"]) for each in report["refused"]] == [
        ("inner", "loop"),
        ("lacking", "branch"),
        ("one/misspelt", "one"),
        ("two/misspelt", "two"),
    ]
    assert names(report["unchecked"]) == ["branch"]


def test_faults_of_inputs_do_not_hide_those_of_nodes(inspect):
    report = inspect("""(complex64[2] waves, float[] ranked, float[2] x) => (a, b, c) {
        [copy] a = Identity(waves) [relu] b = Relu(ranked) [bad] c = Softmax <axis = 3> (x) }""")
    assert [fault.split(":")[0] for fault in report["faults"]] == ['input "waves"', 'input "ranked"']
    assert (names(report["refused"]), names(report["unchecked"])) == (["bad"], ["copy", "relu"])


def test_a_fault_of_the_whole_model(inspect):
    report = inspect("(float[2] x) => (absent) { y = Relu(x) }")
    assert not report["imports"]
    assert '"absent" is neither an input' in report["faults"][0]
    assert not inspect("(float[2] x) => (y) { y = Relu(x) }", opset=99)["imports"]
