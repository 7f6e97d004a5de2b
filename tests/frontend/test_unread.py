"""An attribute or input that a converter does not read is refused, unless the result cannot depend on it."""

import numpy as np
import pytest

FUNCTIONS = """
<domain: "local", opset_import: ["" : 21]>
Leak <slope, unused> (x) => (y) { y = LeakyRelu <alpha: float = @slope> (x) }
<domain: "local", opset_import: ["" : 21]>
Misspelt (x) => (y) { y = Softmax <axes = 0> (x) }"""


def model(nodes):
    return (
        f"(float[2,2] x) => (y) <int64[1] i = {{0}}, int64[2,2] at = {{0, 1, 1, 0}}> {{ {nodes} }}{FUNCTIONS}"
    )


@pytest.mark.parametrize(
    ("nodes", "name"),
    [
        ("y = Softmax <axes = 0> (x)", 'attribute "axes"'),
        ("y = Relu <alpha = 0.1> (x)", 'attribute "alpha"'),
        ("y = Add <broadcast = 1, axis = 0> (x, x)", 'attribute "axis"'),
        ("y = ReduceSum <axes = [1]> (x, i)", 'attribute "axes"'),
        ("y = com.microsoft.FastGelu <exact = 1> (x)", 'attribute "exact"'),
        ("y = Constant <value_int = 1, value_float = 2.0> ()", 'attribute "value_float"'),
        ("y = local.Leak <slop = 0.5> (x)", 'attribute "slop"'),
        ("y = local.Misspelt(x)", 'attribute "axes"'),
        ("n = Size(x) y = HannWindow <fill = [1.0]> (n)", 'attribute "fill"'),
        ("y = Add(x, x, x)", 'input "x", number 2,'),
        ("y = Softmax(x, i)", 'input "i", number 1,'),
        ("y = ScatterElements(x, at, x, i)", 'input "i", number 3,'),
    ],
)
def test_what_is_not_read_is_refused_by_name(refusal, nodes, name):
    assert f"the {name} is not supported" in refusal(model(nodes))


@pytest.mark.parametrize(
    ("nodes", "opset"),
    [
        ("y = Relu <consumed_inputs = [0]> (x)", 5),
        ('y = Relu <__placement = "cpu"> (x)', 21),
        ('y = Relu(x, "")', 21),
        ("y = Dropout <is_test = 1, ratio = 0.5> (x)", 6),
        ("zero = Sub(x, x) y = Add <broadcast = 0, axis = 0> (x, zero)", 6),
        ("zero = Sub(x, x) y = Gemm <broadcast = 1> (zero, zero, x)", 6),
        ("y = local.Leak <slope = 0.5, unused = 1> (x)", 21),
        ("o = Optional <type = float[2,2]> (x) y = OptionalGetElement(o)", 21),
        ("s = SplitToSequence <keepdims = 0> (x, one) y = ConcatFromSequence <axis = 0> (s)", 21),
        (
            "y = If(yes) <then_branch = a () => (t) { t = Abs(x) }, else_branch = b () => (x) {}>",
            21,
        ),
    ],
)
def test_what_makes_no_difference_is_accepted(compiled, nodes, opset):
    constants = "one = Constant <value = int64 {1}> () yes = Constant <value = bool {1}> ()"
    x = np.float32([[1, 2], [3, 4]])
    np.testing.assert_array_equal(compiled(model(f"{constants} {nodes}"), opset=opset)(x=x)[0], x)
