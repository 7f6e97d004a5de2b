"""The encoders and the maps of ai.onnx.ml, against ONNX Runtime."""

import itertools

import numpy as np
import onnx.parser
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import ingot
import ingot.backend
from tests.python.single_node import ML, RANDOM, compare, compare_node, model_of, random_strings, run, strings

UNIVERSES = {
    "strings": np.unique(random_strings((60,))),
    "int64s": np.arange(-20, 20),
    "floats": np.float32([*RANDOM.standard_normal(40), 0, np.inf, -np.inf]),
}
FAR_APART = np.array([-(2**63), 2**63 - 1, *RANDOM.integers(-(2**62), 2**62, 40)])


def samples_of(universe):
    return [RANDOM.choice(universe, shape) for shape in [(50, 7), (1, 1), (0, 2)]]


def some_of(universe, count=20):
    return RANDOM.permutation(universe)[:count]


@pytest.mark.parametrize(("keys", "values"), list(itertools.product(UNIVERSES, repeat=2)))
@pytest.mark.parametrize("opset", [2, 4])
def test_label_encoder(keys, values, opset):
    lists = {
        f"keys_{keys}": some_of(UNIVERSES[keys]).tolist(),
        f"values_{values}": some_of(UNIVERSES[values]).tolist(),
    }
    default = {"strings": "none", "int64s": 2**62 + 1, "floats": 0.25}[values]
    defaults = {f"default_{values[:-1]}": default} if opset == 2 else {}
    compare_node(f"{ML}.LabelEncoder", *samples_of(UNIVERSES[keys]), opset=opset, **lists, **defaults)


@pytest.mark.parametrize("count", [1, 2, 3, 8, 37])
def test_keys_that_lie_far_apart(count):
    options = {"keys_int64s": some_of(FAR_APART, count).tolist(), "values_int64s": list(range(count))}
    compare_node(f"{ML}.LabelEncoder", FAR_APART, opset=2, **options)


def test_inputs_far_from_close_keys():
    compare_node(f"{ML}.LabelEncoder", FAR_APART, opset=2, keys_int64s=[-1, 0], values_int64s=[5, 6])


def test_label_encoder_with_tensors_and_nan():
    keys, values = np.array([np.nan, 0.0, 1e300]), strings(["nan", "zero", "vast"])
    lists = {"keys_tensor": keys, "values_tensor": values, "default_tensor": strings(["?"])}
    options = {name: numpy_helper.from_array(array) for name, array in lists.items()}
    compare_node(f"{ML}.LabelEncoder", np.array([-np.nan, -0.0, 1e300, np.inf, 1]), opset=4, **options)


def test_of_equal_keys_the_last_counts_from_opset_4():
    options = {"keys_int64s": [1, 1], "values_strings": ["first", "last"]}
    compare_node(f"{ML}.LabelEncoder", np.array([1, 2]), opset=2, **options)
    assert run(f"{ML}.LabelEncoder", np.array([1]), opset=4, **options)[0].tolist() == ["last"]


@pytest.mark.parametrize("kind", ["strings", "int64s"])
def test_the_encoders_that_go_either_way(kind):
    names, numbers = (RANDOM.choice(UNIVERSES[each], 25).tolist() for each in ("strings", "int64s"))
    samples = samples_of(UNIVERSES[kind])
    compare_node(f"{ML}.CategoryMapper", *samples, cats_strings=names, cats_int64s=numbers, default_int64=99)
    compare_node(f"{ML}.LabelEncoder", *samples, classes_strings=names, default_string="none")


@pytest.mark.parametrize("dtype", [object, np.int64, np.float32, np.float64])
def test_one_hot_encoder(dtype):
    kind = "strings" if dtype is object else "int64s"
    universe = (
        UNIVERSES[kind]
        if dtype in (object, np.int64)
        else np.array([*np.arange(-20, 20, 0.7), np.nan], dtype)
    )
    categories = [*RANDOM.choice(UNIVERSES[kind], 25).tolist(), "" if dtype is object else 0]
    compare_node(f"{ML}.OneHotEncoder", *samples_of(universe), **{f"cats_{kind}": categories})


@pytest.mark.parametrize("labels", [[0, 1, 2], [5, -2, 5], ["no", "maybe", "é"]], ids=str)
def test_zip_map(labels):
    options = {"classlabels_strings" if isinstance(labels[0], str) else "classlabels_int64s": labels}
    compare_node(f"{ML}.ZipMap", *(RANDOM.random((rows, 3), np.float32) for rows in (4, 1, 0)), **options)
    compare_node(f"{ML}.ZipMap", RANDOM.random(3, np.float32), **options)


@pytest.mark.parametrize("key", [str, int])
def test_dict_vectorizer(key):
    maps = [{key(k): float(k * 3 + 1) for k in some_of(np.arange(12), size)} for size in (5, 1, 12)]
    vocabulary = {
        "string_vocabulary" if key is str else "int64_vocabulary": list(map(key, [7, 3, 0, 9, 3, 1]))
    }
    compare_node(f"{ML}.DictVectorizer", *maps, **vocabulary)


def test_an_empty_map():
    session = ingot.InferenceSession(
        model_of(f"{ML}.DictVectorizer", {"a": 1.0}, string_vocabulary=["a", "b"])
    )
    assert session.run(None, {"x0": {}})[0].tolist() == [[0, 0]]


@pytest.mark.parametrize("to", ["TO_FLOAT", "TO_INT64", "TO_STRING"])
@pytest.mark.parametrize("form", ["DENSE", "SPARSE"])
def test_cast_map(to, form):
    maps = [{int(k): float(k * 1.25 - 4) for k in some_of(np.arange(12), size)} for size in (7, 1, 12)]
    compare_node(f"{ML}.CastMap", *maps, cast_to=to, map_form=form, max_map=10)


def test_maps_of_integers_and_of_strings():
    """ONNX Runtime takes neither from Python."""
    assert run(f"{ML}.DictVectorizer", {"b": 2**60 + 1}, string_vocabulary=["a", "b"])[0].tolist() == [
        [0, 2**60 + 1]
    ]
    texts = {4: "1.5", 1: "-2"}
    assert run(f"{ML}.DictVectorizer", texts, int64_vocabulary=[4, 0, 1])[0].tolist() == [["1.5", "", "-2"]]
    assert run(f"{ML}.CastMap", texts)[0].tolist() == [[-2, 1.5]]
    assert run(f"{ML}.CastMap", texts, cast_to="TO_INT64", map_form="SPARSE", max_map=3)[0].tolist() == [
        [0, -2, 0]
    ]


def test_a_session_describes_maps_as_onnx_runtime_does():
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 21, "{ML}" : 1]>
        main (map(string, float) x) => (seq(map(int64, float)) y, float[1, 2] row) {{
            row = {ML}.DictVectorizer <string_vocabulary = ["a", "b"]> (x)
            maps = {ML}.ZipMap <classlabels_int64s = [0, 1]> (row)
            y = Identity(maps)
        }}""")
    ours = ingot.InferenceSession(model)
    assert ours.run(["y"], {"x": {"b": 2}}) == [[{0: 0.0, 1: 2.0}]]
    model.graph.node.pop()
    model.graph.node[-1].output[0] = "y"
    theirs = onnxruntime.InferenceSession(model.SerializeToString())
    ours, theirs = (
        [(x.name, x.type, x.shape) for x in each.get_inputs() + each.get_outputs()] for each in (ours, theirs)
    )
    assert ours == theirs


def test_maps_of_rows_whose_rank_depends_on_the_run():
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 21, "{ML}" : 1]>
        main (float[N, 2] x) => (y) {{
            rows = Squeeze(x)
            y = {ML}.ZipMap <classlabels_strings = ["a", "b"]> (rows)
        }}""")
    compare(model, *({"x": RANDOM.random((rows, 2), np.float32)} for rows in (1, 3)))


def test_a_machine_takes_and_gives_a_map_as_two_tensors():
    model = model_of(f"{ML}.ZipMap", np.ones((1, 2), np.float32), classlabels_strings=["b", "a"])
    outputs = ingot.VirtualMachine(ingot.compile(model)).run({"x0": [[1, 2]]})
    assert {name: each.tolist() for name, each in outputs.items()} == {"y0": [[2, 1]], "y0.keys": ["a", "b"]}


def test_the_backend_runs_a_node_in_the_newest_opset():
    values = helper.make_tensor("values", TensorProto.INT16, [2], [5, 6])
    node = helper.make_node(
        "LabelEncoder", ["x"], ["y"], domain=ML, keys_strings=["a", "a"], values_tensor=values
    )
    assert ingot.backend.run_node(node, [strings(["a", "b"])]).y.tolist() == [6, -1]


ROW = np.ones((1, 2), np.float32)


@pytest.mark.parametrize(
    ("op_type", "operand", "options", "cause"),
    [
        ("LabelEncoder", ROW, {"keys_floats": [1.0], "values_int64s": [1, 2]}, "it has 1 keys, but 2 values"),
        (
            "LabelEncoder",
            ROW,
            {"keys_strings": ["a"], "values_int64s": [1]},
            "keys are strings, but its input holds floats",
        ),
        ("LabelEncoder", ROW, {"values_int64s": [1]}, "exactly one of the attributes keys_strings, "),
        ("OneHotEncoder", ROW, {"cats_int64s": [0], "zeros": 0}, "an element is none of the categories"),
        ("OneHotEncoder", ROW, {"cats_int64s": [0], "cats_strings": ["a"]}, "exactly one of the attributes"),
        ("ZipMap", ROW, {"classlabels_int64s": [1]}, "a row has 2 values, but there are 1 labels"),
        (
            "ZipMap",
            {1: 1.0},
            {"classlabels_int64s": [1]},
            '"x0" holds a map, which this operator does not take',
        ),
        ("DictVectorizer", ROW, {"int64_vocabulary": [1]}, '"x0" must be a map'),
        ("CastMap", {-1: 1.0}, {"map_form": "SPARSE"}, "a key is negative"),
        ("CastMap", {"a": 1.0}, {}, "its keys must be i64"),
    ],
)
def test_a_faulty_node_is_named(op_type, operand, options, cause):
    with pytest.raises(ingot.Error, match=f'node "it" .*{cause}'):
        run(f"{ML}.{op_type}", operand, opset=2, **options)


@pytest.mark.parametrize(
    ("given", "cause"), [([1.0], "takes a dict, not list"), ({1: 1.0}, "is of type int")]
)
def test_a_faulty_map_is_named(given, cause):
    session = ingot.InferenceSession(model_of(f"{ML}.DictVectorizer", {"a": 1.0}, string_vocabulary=["a"]))
    with pytest.raises(ingot.Error, match=f'input "x0.*{cause}'):
        session.run(None, {"x0": given})
