"""Sessions of one node, whose inputs have symbolic sizes, in Ingot and in ONNX Runtime."""

import numpy as np
import onnxruntime
from onnx import helper

import ingot

ML = "ai.onnx.ml"
RANDOM = np.random.default_rng(0)


def strings(items):
    return np.array(items, object)


def random_strings(shape, alphabet="abAB éÉ,1日", longest=8):
    texts = ["".join(RANDOM.choice(list(alphabet), RANDOM.integers(longest + 1))) for _ in np.ndindex(*shape)]
    return strings(texts).reshape(shape)


def type_of(name, value):
    if not isinstance(value, dict):
        element_type = helper.np_dtype_to_tensor_dtype(value.dtype)
        return helper.make_tensor_type_proto(element_type, [f"{name}{axis}" for axis in range(value.ndim)])
    numbers = {str: np.dtype(object), int: np.dtype(np.int64), float: np.dtype(np.float32)}
    key, item = (helper.np_dtype_to_tensor_dtype(numbers[type(each)]) for each in next(iter(value.items())))
    return helper.make_map_type_proto(key, helper.make_tensor_type_proto(item, []))


def model_of(op_type, *operands, outputs=1, opset=None, **attributes):
    """The operands only give the types of the inputs x0, x1 and so on."""
    domain, _, op_type = op_type.rpartition(".")
    inputs = [helper.make_value_info(f"x{i}", type_of(f"x{i}_", each)) for i, each in enumerate(operands)]
    results = [helper.make_empty_tensor_value_info(f"y{index}") for index in range(outputs)]
    node = helper.make_node(
        op_type,
        [each.name for each in inputs],
        [each.name for each in results],
        "it",
        domain=domain,
        **attributes,
    )
    opsets = {"": 21, domain: opset or (1 if domain else 21)}
    imports = [helper.make_opsetid(*entry) for entry in opsets.items()]
    return helper.make_model(
        helper.make_graph([node], "single", inputs, results), ir_version=10, opset_imports=imports
    )


def feed_of(*operands):
    return {f"x{index}": each for index, each in enumerate(operands)}


def run(op_type, *operands, **options):
    return ingot.InferenceSession(model_of(op_type, *operands, **options)).run(None, feed_of(*operands))


def assert_identical(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, np.ndarray):
        assert (ours.dtype.name, ours.shape) == (theirs.dtype.name, theirs.shape)
        np.testing.assert_array_equal(ours, theirs)
    elif isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_identical(*pair)
    else:
        assert list(ours.items()) == list(theirs.items())


def compare(model, *feeds):
    """One session of each runtime takes all the feeds."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    ours, theirs = (
        ingot.InferenceSession(model),
        onnxruntime.InferenceSession(model.SerializeToString(), options),
    )
    for feed in feeds:
        assert_identical(ours.run(None, feed), theirs.run(None, feed))


def compare_node(op_type, *samples, **options):
    """A sample is an operand, or a tuple of them."""
    samples = [each if isinstance(each, tuple) else (each,) for each in samples]
    compare(model_of(op_type, *samples[0], **options), *(feed_of(*each) for each in samples))
