import numpy as np
import pytest

from tests.frontend.text_models import parse

UNSUPPORTED = """(string[2] x, bool c) => (y, z) {
    [first] y = ImageDecoder(x)
    z = If(c) <then_branch = a () => (r) { [second] r = ImageDecoder(x) },
               else_branch = b () => (r) { r = local.Wrapper(x) }>
}
<domain: "local", opset_import: ["com.microsoft" : 1]>
Wrapper (x) => (y) { [hash] y = com.microsoft.MurmurHash3(x) }"""
MISSING = [
    'ImageDecoder (opset 21): node "first" and 1 more',
    'com.microsoft.MurmurHash3 (opset 1): node "hash"',
]


def test_one_message_lists_every_unsupported_operator(refusal):
    assert refusal(UNSUPPORTED).splitlines() == [
        "error: the model uses operators that are not supported:",
        *("  " + line for line in MISSING),
    ]


def test_inspect_gives_the_signature_and_that_list(ingot, save):
    text = ingot("inspect", save(UNSUPPORTED)).stdout
    assert all(line in text for line in ["x: string[2]", "c: bool[]", *MISSING])


def test_an_error_names_the_node_and_its_operands(refusal):
    first, second = refusal("""(float[batch,32,56,56] x, float[128,64,3,3] weight) => (y) {
        ["/encoder/conv3"] y = Conv <group = 1> (x, weight) }""").splitlines()
    assert first.startswith('error: node "/encoder/conv3" (Conv, opset 21): the weight has 64 input channels')
    assert second == "  x: f32[batch, 32, 56, 56]   weight: f32[128, 64, 3, 3]   group: 1"


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("y = Add(x, absent)", '"absent" is neither an input, an initializer nor the output of a node'),
        ("y = Add(x)", "input 1 is missing"),
        ("t = Relu(y) y = Relu(t)", "depends on a cycle of nodes"),
        ("y = Relu(x) y = Neg(x)", 'both produce "y"'),
        ("t, y = Relu(x)", 'it has no output 1 to give as "y"'),
        ("y = Concat(x, x)", 'the attribute "axis" is missing'),
        ("y = Softmax <axis = 1.0> (x)", 'the attribute "axis" must be an integer'),
        ("y = Softmax <axis = -3> (x)", "axis -3 is out of range for 2 dimensions"),
        ('y = Gelu <approximate = "fast"> (x)', '"approximate" is "fast", but must be one of none, tanh'),
        ("y = Transpose <perm = [0, 0]> (x)", "perm must name each axis once"),
        ("n = Size(x) y = Add(x, n)", "add needs operands of one type, but they are f32 and i64"),
        ("y = Reshape(x, i)", "the shape has more than one -1"),
        ("y = Unsqueeze(x, i)", "an axis is repeated"),
        ("y = ConstantOfShape(i)", "-1 cannot be the size of a dimension"),
        ("y = Cast <to = 14> (x)", "tensors of type complex64 are not supported"),
        ('y = Einsum <equation = "ij->k"> (x)', "each letter of the result must appear once in it"),
        ("y = MaxPool <kernel_shape = [1]> (x)", '"x" must have at least 3 dimensions, but has 2'),
        ("y = SequenceLength(x)", '"x" must be a sequence'),
        ("y = MeanVarianceNormalization(x)", 'node "y" (MeanVarianceNormalization, opset 21): '),
    ],
)
def test_an_invalid_node_is_refused(refusal, nodes, cause):
    assert cause in refusal(f"(float[2,3] x) => (y) <int64[2] i = {{-1, -1}}> {{ {nodes} }}")


@pytest.mark.parametrize(
    "node",
    [
        "Relu(x)",
        "Less(x, x)",
        "Max(x, x)",
        "Sign(x)",
        "Clip(x, one)",
        "ReduceMax(x)",
        "ArgMax(x)",
        "GlobalMaxPool(x)",
        "MaxPool <kernel_shape = [2]> (x)",
        "TopK(x, k)",
        "Unique(x)",
        'ScatterElements <reduction = "max"> (x, i, x)',
    ],
)
def test_narrow_floats_are_not_compared_as_bytes(refusal, node):
    inputs = "float8e4m3fn[1,2,3] x, float8e4m3fn one, int64[1] k, int64[1,2,3] i"
    assert "f8e4m3fn is only for storing numbers" in refusal(f"({inputs}) => (y) {{ y = {node} }}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(float[0,999] x, int64[1,999] i) => (y) { y = GatherElements(x, i) }", "an index is out of range"),
        ("(float[0,999] x, int64[1] i) => (y) { y = GatherND(x, i) }", "an index is out of range"),
        (
            "(float[0] x) => (y) <int64[1] s = {999}> { y = Resize(x, , , s) }",
            "cannot resize an empty dimension",
        ),
        ("(seq(float[1,1,1,1,1,1,1,1,1]) s) => (y) { y = SequenceLength(s) }", "has more than 8 dimensions"),
        (
            "(int8[2,4] x, float[2,1] s) => (y) { y = DequantizeLinear <block_size = -4> (x, s) }",
            '"block_size" must be a positive size',
        ),
        (
            """(bool c, seq(float[1]) s) => (y) { y = local.Choose(c, s) }
            <domain: "local", opset_import: ["" : 21]> Choose (c, s, absent) => (y) {
                y = If(c) <then_branch = a () => (s) {}, else_branch = b () => (absent) {}> }""",
            'its body gives "absent", which is an omitted input',
        ),
        (
            """(float[2] x) => (y) { y = local.Future(x) }
            <domain: "local", opset_import: ["" : 99]> Future (x) => (y) { y = Softmax(x) }""",
            "no opset of its domain from 1 to 29 is imported",
        ),
    ],
)
def test_an_invalid_model_is_refused(refusal, text, cause):
    assert cause in refusal(text)


def test_a_node_has_no_meaning_without_its_opset(refusal):
    model = parse("(float[2,3,4] x) => (y) { y = Softmax(x) }")
    del model.opset_import[0]
    assert "no opset of its domain" in refusal(model)


def test_an_error_shows_only_the_first_of_many_operands(refusal):
    message = refusal(f"(float[2] x) => (y) {{ y = Concat({', '.join('x' * 100)}) }}")
    assert message.splitlines()[1] == "  " + "x: f32[2]   " * 16 + "and 84 more"


def test_a_function_cannot_call_itself(refusal):
    message = refusal("""(float x) => (y) { y = local.Again(x) }
        <domain: "local", opset_import: ["local" : 1]> Again (x) => (y) { y = local.Again(x) }""")
    assert "nested more than 64 deep" in message


def test_an_opset_from_the_future_is_refused(refusal):
    assert "uses opset 30, but the newest" in refusal("(float x) => (y) { y = Relu(x) }", opset=30)


PAIR = "(float[N,3] x, float[N,?] y, float[] z) => (s) { s = Sum(x, y, z) }"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", 'input "z": the model does not give its rank, so fix its shape with --shape'),
        ("--shape q=1", 'the model has no input "q"; it has "x", "y", "z"'),
        ("--dim M=1", 'the model has no symbolic dimension "M"; it has "N", "y_dim1"'),
        ("--shape x=2x4", 'input "x" cannot have the shape [2, 4]: the model declares f32[N, 3]'),
        ("--shape x=2x3 --dim N=5", '"N" is already 5'),
    ],
)
def test_options_must_fit_the_inputs(refusal, options, cause):
    assert cause in refusal(PAIR, *options.split())


def test_a_fixed_shape_fixes_its_symbols_everywhere(compiled, ingot):
    program = compiled(PAIR, "--shape", "x=2x3", "--shape", "z=1")
    assert "y: f32[2, y_dim1]" in ingot("inspect", program.artifact).stdout


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("Gather(x, i)", "an index is out of range"),
        ("GatherElements(x, i)", "an index is out of range"),
        ("GatherND(x, i)", "an index is out of range"),
        ("ScatterElements(x, i, one)", "an index is out of range"),
        ("ReduceSum(x, i)", "axis 7 is out of range for 1 dimensions"),
        ("TopK(x, i)", "k is 7, but the axis has only 3 elements"),
        ("Reshape(x, i)", "a tensor of 3 elements cannot take a shape of 7"),
    ],
)
def test_bad_data_fails_the_run_and_names_the_node(compiled, node, cause):
    program = compiled(f"(float[3] x, int64[1] i) => (y) <float[1] one = {{1}}> {{ [culprit] y = {node} }}")
    message = program.error(x=np.float32([1, 2, 3]), i=np.int64([7]))
    assert '"culprit"' in message
    assert cause in message
