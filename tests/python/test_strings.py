"""Tensors of strings and the operators on them, against ONNX Runtime."""

import gc
import json
import os
import pickle
import sys

import numpy as np
import onnx.parser
import pytest
from onnx import TensorProto, numpy_helper

import ingot
from tests.frontend.text_models import run_onnxruntime
from tests.python.single_node import (
    RANDOM,
    assert_identical,
    compare,
    compare_node,
    feed_of,
    model_of,
    random_strings,
    run,
    strings,
)
from tests.python.support import resident_mib, text_model

TOKENIZER = "com.microsoft.Tokenizer"
WORDS = strings(["a", "b"])
MOVES = """moves (string[N, 4] x, bool[N, 4] mask, int64[K] picks, int64 turns, bool flag)
    => (moved, chosen, tiled, left, right, padded, kept, folded, filled, branched, grown, history,
        joined, same)
    <string[3] table = {"zero", "één", ""}, int64[2] twice = {2, 1}, int64[1] one = {1}, int64[1] three = {3},
     int64[2] flat = {2, -1}, int64[3] cube = {2, 1, 1}, int64[2] order = {2, 0}, bool yes = {1}> {
  turned = Transpose(x)
  reshaped = Reshape(turned, flat)
  moved = Expand(reshaped, cube)
  other = Constant <value_string = "other"> ()
  chosen = Where(mask, x, other)
  tiled = Tile(x, twice)
  left, right = Split <axis = 1, num_outputs = 2> (x)
  sliced = Slice(x, one, three, one)
  padded = Concat <axis = 1> (sliced, chosen)
  kept = Gather(table, picks)
  folded = Gather(table, order)
  shape = Shape(x)
  filled = Expand(other, shape)
  branched = If(flag) <then_branch = a () => (string[] r) { r = Identity(x) },
                       else_branch = b () => (string[] r) { r = StringConcat(x, other) }>
  grown, history = Loop(turns, yes, kept) <body = turn (int64 i, bool go, string[K] text)
      => (bool on, string[K] next, string[K] shown) {
    on = Identity(go)
    number = Cast <to = 8> (i)
    next = StringConcat(text, number)
    shown = Identity(text)
  }>
  items = SequenceConstruct(x, chosen)
  joined = ConcatFromSequence <axis = 0> (items)
  same = Equal(x, chosen)
}"""


def feed_for_moves(rows):
    return {
        "x": random_strings((rows, 4), longest=30),
        "mask": RANDOM.random((rows, 4)) < 0.5,
        "picks": RANDOM.integers(-3, 3, rows + 1),
        "turns": np.array(rows % 5 + 1),
        "flag": np.array(rows % 2 == 0),
    }


def test_strings_move_as_numbers_do():
    """ONNX Runtime is no oracle here: it loses strings in a Loop, and in a Gather of rows."""
    model = text_model(MOVES)
    session = ingot.InferenceSession(model)
    for feed in map(feed_for_moves, [3, 1, 500, 2]):
        x, turns = feed["x"], feed["turns"]
        chosen, kept = np.where(feed["mask"], x, "other"), strings(["zero", "één", ""])[feed["picks"]]
        history = np.stack([kept + "01234"[:turn] for turn in range(turns + 1)])
        expected = [
            np.stack([x.T.reshape(2, -1)] * 2),
            chosen,
            np.tile(x, (2, 1)),
            *np.split(x, 2, axis=1),
            np.hstack([x[:, 1:3], chosen]),
            kept,
            strings(["", "zero"]),
            np.full(x.shape, "other", object),
            x if feed["flag"] else x + "other",
            history[-1],
            history[:-1],
            np.vstack([x, chosen]),
            x == chosen,
        ]
        assert_identical(session.run(None, feed), expected)


GRID = random_strings((3, 3))


@pytest.mark.parametrize(
    ("op_type", "operands", "options"),
    [
        ("Compress", [GRID, np.array([True, False, True])], {"axis": 1}),
        ("DepthToSpace", [random_strings((1, 4, 2, 3))], {"blocksize": 2}),
        ("GatherElements", [GRID, np.array([[2, 0, 1]])], {}),
        ("GatherND", [GRID, np.array([[2, 0], [1, 1]])], {}),
        ("OneHot", [np.array([2, 0]), np.array(3), WORDS], {}),
        ("Pad", [GRID, np.array([1, 0, 0, 2])], {}),
        ("Pad", [GRID, np.array([1, 0, 0, 2])], {"mode": "edge"}),
        ("ReverseSequence", [GRID, np.array([3, 1, 2])], {}),
        ("ScatterElements", [GRID, np.array([[2, 0, 1]]), strings([["x", "y", "z"]])], {}),
        ("ScatterND", [GRID, np.array([[2, 0], [1, 1]]), WORDS], {}),
        ("Trilu", [GRID], {}),
    ],
)
def test_an_operator_moves_strings_as_it_moves_their_numbers(op_type, operands, options):
    table = np.unique(np.concatenate([[""], *(each.ravel() for each in operands if each.dtype == object)]))
    numbers = [
        np.searchsorted(table, each).astype("f") if each.dtype == object else each for each in operands
    ]
    model = model_of(op_type, *operands, **options)
    shapes = {f"x{index}": each.shape for index, each in enumerate(operands)}
    moved = ingot.VirtualMachine(ingot.compile(model, shapes=shapes)).run(feed_of(*operands))["y0"]
    (expected,) = run_onnxruntime(model_of(op_type, *numbers, **options), feed_of(*numbers))
    assert_identical(moved, table[expected.astype(int)])


def test_an_artifact_keeps_its_strings_and_always_has_the_same_bytes():
    model, feed = text_model(MOVES), feed_for_moves(3)
    executable = ingot.compile(model)
    saved = executable.to_bytes()
    assert ingot.compile(model).to_bytes() == saved
    expected = ingot.VirtualMachine(executable).run(feed)
    for other in (ingot.load(saved), ingot.compile(model, optimize=False)):
        np.testing.assert_equal(ingot.VirtualMachine(other).run(feed), expected)


def test_strings_go_through_the_host_on_a_gpu(python, build, tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(build / "lib/stand-in"), prepend=os.pathsep)
    model, feed = text_model(MOVES), feed_for_moves(3)
    ingot.compile(model, "cuda:sm_80").save(tmp_path / "m.ingot")
    (tmp_path / "feed").write_bytes(pickle.dumps(feed))
    script = """
        import json, pathlib, pickle, sys, ingot
        folder = pathlib.Path(sys.argv[1])
        machine = ingot.VirtualMachine(ingot.load(folder / "m.ingot"), outputs_on_device=True)
        for _ in range(3):
            outputs = machine.run(pickle.loads((folder / "feed").read_bytes()))
            print(json.dumps([each.tolist() for each in outputs.values()]))
    """
    expected = [each.tolist() for each in ingot.InferenceSession(model).run(None, feed)]
    assert list(map(json.loads, python(script, tmp_path).splitlines())) == [expected] * 3


def test_a_large_constant_is_folded():
    table = strings([f"word {number}" for number in range(30_000)]).reshape(100, 300)
    model = text_model("large (int64[N] i) => (y) { t = Transpose(table) y = Gather(t, i) }")
    model.graph.initializer.append(numpy_helper.from_array(table, "table"))
    assert_identical(ingot.InferenceSession(model).run(None, {"i": [299, 0, 7]}), [table.T[[299, 0, 7]]])


def test_outputs_outlive_their_inputs_and_their_machine():
    machine = ingot.VirtualMachine(ingot.compile(model_of("StringConcat", WORDS, WORDS)))
    first = machine.run_tensors({"x0": ["a", "b"], "x1": ["c\0", "d"]})["y0"]
    second = machine.run_tensors({"x0": first, "x1": first})["y0"]
    del machine
    gc.collect()
    assert (first.numpy().tolist(), second.numpy().tolist()) == (["ac\0", "bd"], ["ac\0ac\0", "bdbd"])


def test_repeated_runs_do_not_grow():
    session = ingot.InferenceSession(model_of("StringConcat", WORDS, WORDS))
    feed = {"x0": strings(["x" * 10_000] * 10), "x1": strings(["y"] * 10)}
    session.run(None, feed)
    before = resident_mib()
    for _ in range(2000):
        session.run(None, feed)
    assert resident_mib() - before < 20 or "libclang_rt.asan" in os.environ.get("LD_PRELOAD", "")


@pytest.mark.parametrize(
    "given",
    [
        ["é", ""],
        np.array(["é", ""]),
        np.array(["é", ""], ">U3"),
        np.array(["é".encode(), b""]),
        strings(["é".encode(), ""]),
        strings(["é", "gap", ""])[::2],
        np.array(["é", ""], np.dtypes.StringDType()),
    ],
    ids=repr,
)
def test_every_form_of_strings_is_taken(given):
    (output,) = ingot.InferenceSession(model_of("Identity", WORDS)).run(None, {"x0": given})
    assert (output.dtype, output.tolist()) == (object, ["é", ""])


def test_other_objects_give_their_text():
    compare_node("Identity", strings(["a", None, np.nan, 7]))


def test_a_session_names_the_type():
    session = ingot.InferenceSession(model_of("Identity", WORDS))
    assert [each.type for each in session.get_inputs() + session.get_outputs()] == ["tensor(string)"] * 2


def test_a_sequence_of_strings():
    model = text_model("""s (seq(string[N]) x, string[2] more) => (seq(string[N]) y) {
        y = SequenceInsert(x, more) }""")
    compare(model, {"x": [strings(["a", "bc", ""]), strings(["d"])], "more": WORDS})


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (
            strings([b"ok", b"a\xff"]),
            "string 1 is not valid UTF-8: no character starts at byte 1, which is 0xff",
        ),
        (strings([b"\xc0\x80"]), "not valid UTF-8"),
        (strings([b"\xed\xa0\x80"]), "not valid UTF-8"),
        (strings([b"\xf4\x90\x80\x80"]), "not valid UTF-8"),
        (strings([b"\xe2\x82"]), "not valid UTF-8"),
        (strings(["\ud800"]), "string 0 has a lone surrogate"),
        (["a", 1], "element 1 is of type int"),
        (np.zeros(2), "has dtype f64, but the model takes string"),
    ],
)
def test_what_is_no_text_is_refused(given, cause):
    with pytest.raises(ingot.Error, match=f'input "x0".*{cause}'):
        ingot.InferenceSession(model_of("Identity", WORDS)).run(None, {"x0": given})


def test_strings_stay_out_of_other_memory():
    tensor = ingot.Tensor(WORDS)
    with pytest.raises(ingot.Error, match="strings cannot pass through DLPack"):
        tensor.__dlpack__()
    with pytest.raises(ingot.Error, match="cannot leave the host"):
        tensor.to("cuda")
    machine = ingot.VirtualMachine(ingot.compile(model_of("Identity", WORDS)))
    with pytest.raises(ingot.Error, match="holds strings, which cannot be written into a given tensor"):
        machine.run_into({"x0": WORDS}, {"y0": WORDS.copy()})


@pytest.mark.parametrize("op_type", ["StringConcat", "Equal"])
def test_two_operands_broadcast(op_type):
    shapes = [((3, 1), (4,)), ((2, 5), (5,)), ((2, 5), (1,)), ((0, 2), (2,))]
    samples = [tuple(random_strings(shape, "aé", 2) for shape in pair) for pair in shapes]
    compare_node(op_type, *samples)


@pytest.mark.parametrize("pattern", ["[ab]*", r"\pL+ ?.*", "(?i)a.*|é", "", "a|ab"])
def test_regex_full_match(pattern):
    compare_node("RegexFullMatch", random_strings((40, 9), longest=3), pattern=pattern)


@pytest.mark.parametrize("delimiter", [None, "", " ", ",", "é", "aa"])
@pytest.mark.parametrize("maxsplit", [None, 0, 2])
def test_string_split(delimiter, maxsplit):
    samples = [random_strings(shape, "aa é,", 12) for shape in [(30, 4), (1, 1), (0, 3)]]
    compare_node("StringSplit", *samples, strings([[""]]), outputs=2, delimiter=delimiter, maxsplit=maxsplit)


def test_all_of_asciis_whitespace_splits():
    pieces, counts = run("StringSplit", strings(["\ta\r\nb\vc\f d\n"]), outputs=2)
    assert (pieces.tolist(), counts.tolist()) == ([["a", "b", "c", "d"]], [4])


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("action", ["NONE", "LOWER", "UPPER"])
@pytest.mark.parametrize(("stopwords", "sensitive"), [(None, 0), (["a", "É"], 0), (["a", "É"], 1)])
def test_string_normalizer(locale, action, stopwords, sensitive):
    options = {"case_change_action": action, "stopwords": stopwords, "is_case_sensitive": sensitive}
    words = random_strings((200,), "aAéÉß", 2)
    compare_node("StringNormalizer", words, strings(["a"]), locale=locale, **options)
    row = model_of("StringNormalizer", words[None], locale=locale, **options)
    row.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    compare(row, {"x0": words[None]}, {"x0": strings([["a", "a"]])})


@pytest.mark.parametrize("action", ["LOWER", "UPPER"])
def test_every_character_changes_case_as_in_the_c_library(action):
    characters = [chr(code) for code in range(1, sys.maxunicode // 8) if not 0xD800 <= code <= 0xDFFF]
    compare_node("StringNormalizer", strings(characters), case_change_action=action, locale="C.UTF-8")


@pytest.mark.parametrize(
    "options",
    [
        {"tokenexp": "[a-zA-Z0-9_]+"},
        {"tokenexp": "[^a ]+", "mincharnum": 2},
        {"tokenexp": "[aB]+", "mincharnum": 2},
        {"tokenexp": "[aé]+"},
        {"tokenexp": r"[\pL]+"},
        {"tokenexp": "[[:^alpha:]]+"},
        {"tokenexp": "[a]+|[b]+"},
        {"separators": ["[ ,]+"]},
        {"tokenexp": r"\b\w\w+\b"},
        {"tokenexp": "a|ab|é*", "mincharnum": 2},
        {"tokenexp": "^a|b$"},
        {"tokenexp": "."},
        {"separators": [""]},
        {"separators": [" ", ",", "é+"]},
        {"separators": [" |a*"]},
        {"separators": [" "], "mincharnum": 3},
    ],
    ids=str,
)
@pytest.mark.parametrize("mark", [0, 1])
def test_tokenizer(options, mark):
    samples = [random_strings((20, 3), longest=25), random_strings((1, 1), longest=25), strings([["", ""]])]
    compare_node(TOKENIZER, *samples, **{"mark": mark, "pad_value": "#", "mincharnum": 1, **options})


@pytest.mark.parametrize("dtype", [object, np.int32, np.int64])
@pytest.mark.parametrize(
    ("mode", "shortest", "longest", "skips"),
    [("TF", 1, 3, 0), ("IDF", 1, 2, 1), ("TFIDF", 2, 3, 3), ("TFIDF", 1, 1, 2)],
)
def test_tf_idf_vectorizer(dtype, mode, shortest, longest, skips):
    def tokens(numbers):
        return numbers.astype(str).astype(object) if dtype is object else numbers.astype(dtype)

    ngrams = [
        RANDOM.permutation(np.unique(RANDOM.integers(-1, 3, (9, n)), axis=0)).ravel() for n in (1, 2, 3)
    ]
    count = sum(len(each) // length for length, each in enumerate(ngrams, 1))
    options = {
        "pool_strings" if dtype is object else "pool_int64s": tokens(np.concatenate(ngrams)).tolist(),
        "ngram_counts": np.cumsum([0, *map(len, ngrams[:2])]).tolist(),
        "ngram_indexes": RANDOM.permutation(count + 2)[:count].tolist(),
        "weights": (RANDOM.integers(1, 99, count) / 8).tolist(),
        "min_gram_length": shortest,
        "max_gram_length": longest,
        "max_skip_count": skips,
        "mode": mode,
    }
    for shapes in ([(5, 40), (1, 2), (2, 0)], [(30,)]):
        compare_node(
            "TfIdfVectorizer", *(tokens(RANDOM.integers(-1, 4, shape)) for shape in shapes), **options
        )


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "int64", "uint64", "bool"])
def test_numbers_become_text_and_come_back(dtype):
    if np.dtype(dtype).kind == "f":
        magnitudes = RANDOM.standard_normal(200) * 10.0 ** RANDOM.integers(
            -6, 4 if dtype == "float16" else 30, 200
        )
        numbers = np.array([*magnitudes, np.nan, np.inf, -np.inf, -0.0, 100], dtype)
    else:
        numbers = RANDOM.integers(-(2**63), 2**63, 50).astype(dtype)
        numbers[0] = 0
    compare_node("Cast", numbers, to=TensorProto.STRING)
    (texts,) = run("Cast", numbers, to=TensorProto.STRING)
    others = strings([" 12 ", "+3", "1.9", "7."])
    compare_node("Cast", texts, others, to=onnx.helper.np_dtype_to_tensor_dtype(numbers.dtype))


@pytest.mark.parametrize(
    ("text", "to", "cause"),
    [
        ("", TensorProto.FLOAT, '"" is not a number of type f64'),
        ("12 apples", TensorProto.FLOAT, '"12 apples" is not a number of type f64'),
        ("1e3", TensorProto.INT32, '"1e3" is not a number of type i64'),
        ("1e400", TensorProto.DOUBLE, '"1e400" is out of the range of f64'),
        ("9" * 20, TensorProto.INT64, "is out of the range of i64"),
    ],
)
def test_text_that_is_no_number(text, to, cause):
    with pytest.raises(ingot.Error, match=rf'node "it" \(Cast\): .*{cause}'):
        run("Cast", strings([text]), to=to)


NGRAMS = {
    "mode": "TF", "min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0, "ngram_counts": [0],
    "ngram_indexes": [0, 1], "pool_strings": ["a", "b"],
}  # fmt: skip
TOKENS = {"mark": 0, "pad_value": "", "mincharnum": 1}


@pytest.mark.parametrize(
    ("op_type", "operands", "options", "cause"),
    [
        ("Add", [WORDS, WORDS], {}, '"x0" holds strings, which this operator does not take'),
        ("BitCast", [np.int64([1])], {"to": TensorProto.STRING}, "i64 cannot be reinterpreted as string"),
        ("EyeLike", [np.eye(2)], {"dtype": TensorProto.STRING}, "only moves strings"),
        ("Gather", [WORDS, WORDS], {}, "string"),
        ("Equal", [WORDS, np.int64([1])], {}, "must both be strings"),
        ("StringConcat", [WORDS, np.int64([1])], {}, '"x1" must hold strings'),
        ("StringConcat", [WORDS, strings(["a"] * 3)], {}, "broadcast"),
        ("RegexFullMatch", [WORDS], {"pattern": "(a"}, "is not a valid regular expression: missing \\)"),
        ("StringSplit", [WORDS], {"delimiter": b"\xff"}, "the delimiter is not valid UTF-8"),
        ("StringNormalizer", [WORDS[:, None]], {}, "it takes one row of strings, not 2"),
        ("StringNormalizer", [WORDS], {"locale": "tr_TR.UTF-8"}, "rules of its own for the letter i"),
        ("Constant", [], {"value_strings": [b"\x80"]}, "string 0 is not valid UTF-8"),
        (TOKENIZER, [WORDS], TOKENS, 'either "separators" or "tokenexp"'),
        (TOKENIZER, [WORDS], {**TOKENS, "tokenexp": ".", "mincharnum": 2}, "each token is one character"),
        (TOKENIZER, [strings(["é"])], {**TOKENS, "tokenexp": r"\C"}, "a token is not valid UTF-8"),
        ("TfIdfVectorizer", [np.int64([1])], NGRAMS, "its pool holds strings, but its input is i64"),
        ("TfIdfVectorizer", [WORDS], {**NGRAMS, "pool_strings": ["a", "a"]}, "holds one 1-gram twice"),
        ("TfIdfVectorizer", [WORDS], {**NGRAMS, "ngram_counts": [0, 1]}, "puts the 2-grams from 1 up to 2"),
        ("TfIdfVectorizer", [WORDS], {**NGRAMS, "ngram_indexes": [0]}, "2 n-grams, but it has 1 indexes"),
        ("TfIdfVectorizer", [WORDS], {**NGRAMS, "ngram_indexes": [0, -1]}, "-1, which is no position"),
    ],
)
def test_a_faulty_node_is_named(op_type, operands, options, cause):
    with pytest.raises(ingot.Error, match=f'node "it" .*{cause}'):
        run(op_type, *operands, **options)
