"""Small models that ask for too much are refused within little memory, and those at a limit work."""

import resource

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.frontend.text_models import parse

pytestmark = pytest.mark.unsanitized

ADDRESS_SPACE = 1 << 30
STACK_BYTES = 1 << 20


def set_limits():
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    resource.setrlimit(resource.RLIMIT_STACK, (STACK_BYTES, STACK_BYTES))


@pytest.fixture
def refusal(ingot, save, tmp_path):
    return lambda model, *options: ingot.error(
        "compile", save(model), "-o", tmp_path / "refused.ingot", *options, preexec_fn=set_limits
    )


def ones(count):
    return ", ".join(["1"] * count)


def with_constant(text, array):
    model = parse(text)
    model.graph.initializer.append(numpy_helper.from_array(array, "w"))
    return model


@pytest.mark.parametrize(
    "text",
    [
        f"(float[{ones(33)}] x) => (y) {{ y = Relu(x) }}",
        f"() => (y) <float[{ones(33)}] y = {{1}}> {{}}",
        "(float x, int64[33] shape) => (y) { y = Reshape(x, shape) }",
        f"(float[{ones(17)}] x, int64[{ones(17)}] i) => (y) {{ y = Gather(x, i) }}",
        f"(float[{ones(20)}] x, int64[13] axes) => (y) {{ y = Unsqueeze(x, axes) }}",
        f"() => (y) {{ y = RandomUniform <shape = [{ones(33)}]> () }}",
    ],
    ids=["input", "initializer", "reshape", "gather", "unsqueeze", "attribute"],
)
def test_a_rank_past_32_is_refused(refusal, text):
    assert "a tensor of 33 dimensions has too many: the limit is 32" in refusal(text)


def test_an_option_cannot_give_such_a_rank(refusal):
    message = refusal("(float[] x) => (y) { y = Relu(x) }", "--shape", "x=" + "x".join("1" * 33))
    assert "the limit is 32" in message


def test_a_rank_of_32_works(compiled):
    x = np.float32([[1, -2, 3], [-4, 5, -6]]).reshape([2, *[1] * 30, 3])
    [y] = compiled(f"(float[2, {ones(30)}, 3] x) => (y) {{ t = Transpose(x) y = Abs(t) }}")(x=x)
    np.testing.assert_array_equal(y, abs(x.T), strict=True)


@pytest.mark.parametrize(
    ("node", "dtype"),
    [
        ("Reshape(x, w)", np.int64),
        ("Unsqueeze(x, w)", np.int64),
        ("Slice(x, w, w)", np.int64),
        ("Split(x, w)", np.int64),
        ("Resize(x, , w)", np.float32),
    ],
)
def test_a_weight_cannot_be_a_shape(refusal, node, dtype):
    model = with_constant(f"(float[1] x) => (y) {{ y = {node} }}", np.ones(200_000, dtype))
    assert "at most 64" in refusal(model)


@pytest.mark.parametrize(
    "text",
    [
        f"(float[{2**25}, {2**25}] x) => (y) {{ y = Relu(x) }}",
        f"(float x) => (y) <int64[2] s = {{{2**32}, {2**32}}}> {{ y = Expand(x, s) }}",
        f"(float[0] x) => (y) <int64[2] s = {{{2**32}, {2**32}}}> {{ y = Reshape(x, s) }}",
        f"""(float[{2**20}] x) => (y) <int64 count = {{{2**47}}}> {{
            y = Loop(count, "") <body = body (int64 i, bool go) => (go, x) {{}}> }}""",
    ],
    ids=["input", "expand", "reshape", "loop"],
)
def test_a_tensor_past_the_largest_size_is_refused(refusal, text):
    assert "is too large: the limit is 2^48 elements" in refusal(text)


def test_sizes_do_not_wrap_around(refusal):
    scaled = f"(float[1024] x) => (y) <float[1] s = {{{2.0**47}}}> {{ y = Resize(x, , s) }}"
    assert "a dimension of 1024 is too large for its scale" in refusal(scaled)
    spread = f"(float[1,1,4] x, float[1,1,{2**40}] w) => (y) {{ y = Conv <dilations = [{2**30}]> (x, w) }}"
    assert f"a kernel of {2**40} cells is too long" in refusal(spread)
    model = with_constant("(float[0] x) => (y) { y = Split(x, w) }", np.full(2**17, 2**47))
    model.graph.node[0].output.extend([""] * (2**17 - 1))
    assert f"{2**48} cannot be the size of a dimension" in refusal(model)


def test_a_sparse_tensor_cannot_fill_memory(refusal):
    model = parse("(float x) => (y) { y = Add(x, w) }")
    values, indices = numpy_helper.from_array(np.float32([5]), "w"), numpy_helper.from_array(np.int64([0]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2**30]))
    assert "sparse tensors are too large: the limit is 2 GiB" in refusal(model)


def chain_of_functions(depth, calls, last="y = Neg(x)"):
    """Each calls the next so many times."""
    header = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'
    text = "(float x) => (y) { y = local.F1(x) }"
    for level in range(1, depth):
        names = ["x", *(f"t{i}" for i in range(1, calls)), "y"]
        nodes = " ".join(f"{names[i + 1]} = local.F{level + 1}({names[i]})" for i in range(calls))
        text += f"{header} F{level} (x) => (y) {{ {nodes} }}"
    return parse(f"{text} {header} F{depth} (x) => (y) {{ {last} }}")


def test_functions_that_double_at_each_level_are_refused(refusal):
    assert "more than 1000000 nodes, with its functions written out" in refusal(chain_of_functions(60, 2))


def test_functions_nest_to_a_limit(compiled, refusal):
    assert compiled(chain_of_functions(63, 1))(x=np.float32(2))[0] == -2
    assert "nested more than 64 deep" in refusal(chain_of_functions(64, 1))


def test_calls_of_a_function_share_its_constants(refusal):
    """Bools are copied when they are read, and 2,048 copies would not fit. The refusal comes after them."""
    model = chain_of_functions(12, 2, "mask = Constant <value = bool {1}> () y = Where(mask, x, x)")
    model.functions[-1].node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(np.ones(1 << 20, bool)))
    model.graph.output[0].name = "absent"
    assert '"absent" is neither an input' in refusal(model)


def field(number, contents):
    """A field of a Protobuf message that holds bytes or another message."""
    length, digits = len(contents), []
    while length > 127:
        digits.append(length & 127 | 128)
        length >>= 7
    return bytes([number << 3 | 2, *digits, length]) + contents


def test_subgraphs_past_protobufs_depth_are_named_as_such(ingot, tmp_path):
    graph = b""
    for _ in range(2000):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    (tmp_path / "deep.onnx").write_bytes(b"\x08\x0a" + field(7, graph))
    message = ingot.error("compile", tmp_path / "deep.onnx", "-o", tmp_path / "out", preexec_fn=set_limits)
    assert "its subgraphs are nested more than 31 deep" in message


def test_nested_loops_that_each_change_a_shape_are_refused(refusal):
    """Each body is converted twice for each conversion of the one around it."""
    inner = ""
    for level in range(25):
        inner = f"""r{level} = Loop(count, "", x) <body = body (int64 i, bool go, float[?] p{level})
            => (go, q{level}) {{ {inner} q{level} = Identity(longer) }}>"""
    message = refusal(f"(float[1] x, float[2] longer, int64 count) => (r24) {{ {inner} }}")
    assert "nested bodies would have to be converted too many times" in message


def test_a_tensor_file_has_the_same_limit_on_rank(ingot, save, tmp_path):
    onnx.save_tensor(
        TensorProto(data_type=TensorProto.FLOAT, dims=[1] * 33, float_data=[1]), tmp_path / "x.pb"
    )
    model = save("(float x) => (y) { y = Relu(x) }")
    assert "the limit is 32" in ingot.error("run", model, "--input", f"x={tmp_path / 'x.pb'}")
