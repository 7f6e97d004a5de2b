import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import ingot
from tests.python.single_node import model_of, run, strings

DOMAIN = "com.example"
TYPE = f"{DOMAIN}.Mine"
X = np.float32([3, -1, 2])


@pytest.fixture(autouse=True)
def _forget():
    yield
    ingot.register_operator(DOMAIN, "Mine", None)
    ingot.register_host_function(TYPE, None)


def like_input(node):
    return [(node.inputs[0].dtype, node.inputs[0].shape)]


def register_host(function, shapes=like_input):
    ingot.register_host_operator(DOMAIN, "Mine", shapes, function)


def text_model(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21, "{DOMAIN}" : 3]> main {graph}')


def test_a_converter_sees_the_node_and_fuses_with_its_neighbours():
    seen = []

    def convert(builder, node):
        seen.append((node.name, node.opset, node.output_count, node.inputs[1], node.attributes["tags"]))
        return [node.inputs[0] * node.attributes["scale"] + node.attributes["bias"]]

    ingot.register_operator(DOMAIN, "Mine", convert)
    model = text_model(f"""(float[N] x) => (y) {{
        [mine] t = {TYPE} <scale = 2.0, tags = ["a", "b"], bias = float[1] {{1}}> (x, , x)
        y = Relu(t) }}""")
    executable = ingot.compile(model)
    assert set(map(repr, seen)) == {repr(("mine", 3, 1, None, ["a", "b"]))}
    assert ingot.VirtualMachine(executable).run({"x": X})["y"].tolist() == [7, 0, 5]
    assert len({node["detail"] for node in executable.inspect()["onnx_nodes"]}) == 1


def test_the_cache_never_serves_what_another_converter_made(tmp_path, model_file, compiles):
    onnx.save(model_of(TYPE, X), path := tmp_path / "model.onnx")
    options = ingot.SessionOptions(cache_directory=tmp_path / "cache")
    factor = [2]
    ingot.register_operator(DOMAIN, "Mine", lambda builder, node: [node.inputs[0] * factor[0]])
    for factor[0] in (2, 5):
        np.testing.assert_array_equal(
            ingot.InferenceSession(path, options).run(None, {"x0": X})[0], X * factor[0]
        )
    for _ in range(2):  # Other models are still cached.
        ingot.InferenceSession(model_file, options)
    assert len(compiles) == 3
    ingot.register_operator(DOMAIN, "Mine", None)
    with pytest.raises(ingot.Error, match="not supported"):
        ingot.InferenceSession(path, options)


LOOP = f"""(float[N] x, int64 turns) => (y, names) {{
    y, names = Loop(turns, , x) <body = turn (int64 i, bool go, float[K] before) => (bool on, after, name) {{
        on = Identity(go)
        kept, name = {TYPE} <least = 0.0> (before)
        one = Constant <value_float = 1.0> ()
        after = Sub(kept, one)
    }}> }}"""


def keep_large(inputs, attributes):
    kept = inputs[0][inputs[0] > attributes["least"]]
    inputs[0][...] = np.nan  # It has a copy.
    return [kept, np.array(f"{len(kept)} kept", object)]


def test_a_host_function_chooses_sizes_in_a_loop():
    register_host(keep_large, lambda node: [(np.float32, [None]), (str, [])])
    y, names = ingot.InferenceSession(text_model(LOOP)).run(None, {"x": X, "turns": np.array(3)})
    assert (y.tolist(), names.tolist(), X.tolist()) == ([0], ["2 kept", "2 kept", "1 kept"], [3, -1, 2])


def test_a_host_function_runs_beside_a_gpu(python, build, tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(build / "lib/stand-in"), prepend=os.pathsep)
    register_host(keep_large, lambda node: [(np.float32, [None]), (str, [])])
    ingot.compile(text_model(LOOP), "cuda:sm_80").save(tmp_path / "m.ingot")
    script = """
        import sys, ingot
        ingot.register_host_function(sys.argv[2], lambda inputs, _: [inputs[0][inputs[0] > 0], "name"])
        print(ingot.VirtualMachine(ingot.load(sys.argv[1])).run({"x": [5, 1, 4], "turns": 2})["y"].tolist())
    """
    assert python(script, tmp_path / "m.ingot", TYPE) == "[3.0, 2.0]\n"


def test_strings_and_short_floats_reach_a_host_function_as_they_are():
    register_host(lambda inputs, _: [inputs[0][::-1]])
    assert run(TYPE, strings(["a", "é"]))[0].tolist() == ["é", "a"]
    model = text_model(f"(float16[N] x) => (y) {{ t = Add(x, x) r = {TYPE}(t) y = Mul(r, x) }}")
    (y,) = ingot.InferenceSession(model).run(None, {"x": X.astype(np.float16)})
    assert (y.dtype, y.tolist()) == (np.float16, [12, 2, 12])


def test_an_artifact_names_the_function_that_it_needs(tmp_path):
    register_host(lambda inputs, _: [-inputs[0]])
    ingot.compile(model_of(TYPE, X)).save(path := tmp_path / "m.ingot")
    earlier = ingot.VirtualMachine(ingot.load(path))
    ingot.register_host_function(TYPE, None)
    assert ingot.inspect(path)["host_functions"] == [TYPE]
    with pytest.raises(
        ingot.Error, match=f'node "it" \\(Mine\\): the host function "{TYPE}" is missing: register'
    ):
        ingot.VirtualMachine(ingot.load(path))
    ingot.register_host_function(TYPE, lambda inputs, _: [inputs[0] + 1])
    assert ingot.VirtualMachine(ingot.load(path)).run({"x0": X})["y0"].tolist() == [4, 0, 3]
    assert earlier.run({"x0": X})["y0"].tolist() == [-3, 1, -2]


def test_threads_share_a_session():
    register_host(lambda inputs, _: [inputs[0] * 2])
    session = ingot.InferenceSession(model_of(TYPE, X))
    with ThreadPoolExecutor(4) as pool:
        totals = pool.map(lambda n: session.run(None, {"x0": np.ones(n, np.float32)})[0].sum(), range(200))
    assert list(totals) == list(range(0, 400, 2))


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x, _: [x[0][:2]], "gave output 0 a size of 2 on axis 0, but its shape rule gave 3"),
        (
            lambda x, _: [x[0].astype("d")],
            r"gave f64\[3\] as output 0, but its shape rule gave f32 of rank 1",
        ),
        (lambda x, _: [x[0][None]], r"gave f32\[1, 3\] as output 0"),
        (lambda x, _: x * 2, "gave 2 outputs, but its shape rule gave 1"),
        (lambda x, _: x[0], "a host function must return a list of outputs, not ndarray"),
        (lambda x, _: [1 / 0], "(?s:.*)ZeroDivisionError"),
    ],
)
def test_a_faulty_host_function_fails_the_run_and_no_more(function, cause):
    register_host(lambda inputs, attributes: inputs if len(inputs[0]) == 1 else function(inputs, attributes))
    session = ingot.InferenceSession(model_of(TYPE, X))
    with pytest.raises(ingot.Error, match=f'node "it" .*{cause}'):
        session.run(None, {"x0": X})
    assert session.run(None, {"x0": X[:1]})[0].tolist() == [3]


def test_an_interrupt_in_a_host_function_stays_one():
    def interrupt(inputs, attributes):
        raise KeyboardInterrupt

    register_host(interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(TYPE, X)


@pytest.mark.parametrize(
    ("converter", "cause"),
    [
        (lambda builder, node: [], 'it has no output 0 to give as "y0"'),
        (lambda builder, node: node.inputs[0], "a converter must return a list of outputs, not Value"),
        (lambda builder, node: [node.attributes["absent"]], "(?s:.*)KeyError: 'absent'"),
        (lambda builder, node: [builder.parameter("more", "float32", [])], "an input cannot be inside"),
        (lambda builder, node: [ingot.graph.Builder().parameter("x", "float32", [])], "another builder"),
    ],
)
def test_a_faulty_converter_is_named(converter, cause):
    ingot.register_operator(DOMAIN, "Mine", converter)
    with pytest.raises(ingot.Error, match=f'node "it" .*{cause}'):
        run(TYPE, X)


def test_what_a_host_function_cannot_take():
    register_host(lambda inputs, _: inputs)
    with pytest.raises(
        ingot.Error, match='"table" is a tensor, which a host function takes only as an input'
    ):
        run(TYPE, X, table=numpy_helper.from_array(X))
    with pytest.raises(ingot.Error, match="input 1 is omitted"):
        ingot.compile(text_model(f"(float[N] x) => (y) {{ y = {TYPE}(x, , x) }}"))
    register_host(lambda inputs, _: inputs, lambda node: [(np.float32, [-1])])
    with pytest.raises(ingot.Error, match="an extent of output 0 is neither a size nor a formula"):
        run(TYPE, X)


@pytest.mark.parametrize(
    ("domain", "name"), [("", "Mine"), ("ai.onnx", "Mine"), ("com.microsoft", "Tokenizer"), ("ingot", "find")]
)
def test_names_that_are_taken(domain, name):
    with pytest.raises(ingot.Error, match="own"):
        ingot.register_operator(domain, name, lambda builder, node: [])
