"""Every layout and dtype, on the way in and out."""

import array
import pickle

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import ingot
from tests.python.support import Producer, text_model


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


LAYOUTS = {
    "dense": lambda x: x,
    "column-major": np.asfortranarray,
    "with gaps": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1, ::-1],
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "read-only": read_only,
    "misaligned": lambda x: np.frombuffer(b"_" + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    "empty": lambda x: x[:0],
}
NUMPY_FORMS = {
    "big-endian": lambda x: x.astype(">f4"),
    "big-endian, column-major": lambda x: np.asfortranarray(x.astype(">f4")),
    "field of a record": lambda x: np.rec.fromarrays([x.astype("i1"), x])["f1"],
    "list": lambda x: x.tolist(),
    "buffer": memoryview,
    "Tensor": ingot.Tensor,
}


@pytest.mark.parametrize("form", [*LAYOUTS, *NUMPY_FORMS])
def test_numpy_forms(executable, inputs, check, form):
    given = {name: (LAYOUTS | NUMPY_FORMS)[form](x) for name, x in inputs.items()}
    check(ingot.VirtualMachine(executable).run(given), given)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_dlpack_layouts(executable, inputs, check, layout):
    given = {name: LAYOUTS[layout](x) for name, x in inputs.items()}
    check(ingot.VirtualMachine(executable).run({name: Producer(x) for name, x in given.items()}), given)


@pytest.mark.parametrize("wrap", [np.asarray, Producer])
@pytest.mark.parametrize("is_writable", [True, False])
def test_a_dense_input_is_not_copied(executable, wrap, is_writable):
    """A run refuses an output that overlaps an input, which it can only do if both are shared."""
    x = np.zeros((5, 4), "f")
    view = x.view()
    view.flags.writeable = is_writable
    given = wrap(view)
    with pytest.raises(ingot.Error, match="overlap"):
        ingot.VirtualMachine(executable).run_into(
            {"x": given, "offset": x.copy()}, {"y": np.empty((5, 3), "f"), "total": Producer(x)}
        )


def test_a_tensor_shares_only_what_may_be_written():
    x = np.arange(6.0).reshape(2, 3)
    for shared in (
        ingot.Tensor(x).numpy(),
        np.from_dlpack(ingot.Tensor(Producer(x))),
        np.asarray(ingot.Tensor(x).to("host")),
    ):
        assert np.shares_memory(shared, x)
    frozen = read_only(x)
    for copied in (
        ingot.Tensor(frozen).numpy(),
        ingot.Tensor(Producer(frozen)).numpy(),
        np.from_dlpack(ingot.Tensor(x), copy=True),
        pickle.loads(pickle.dumps(ingot.Tensor(x))).numpy(),
    ):
        assert not np.shares_memory(copied, frozen)
        assert not np.shares_memory(copied, x)
        np.testing.assert_array_equal(copied, x, strict=True)
    assert repr(ingot.Tensor(array.array("q", [1, 2]))) == "<ingot.Tensor int64[2] on host>"


def test_outputs_pass_on_by_dlpack(executable, inputs, check):
    outputs = ingot.VirtualMachine(executable).run_tensors(inputs)
    check([np.from_dlpack(tensor) for tensor in outputs.values()], inputs)


def test_every_dtype_means_what_numpy_says():
    """Each goes in and is cast to float32, and comes out of a cast from float32."""
    refused = {"UNDEFINED", "STRING", "COMPLEX64", "COMPLEX128", "FLOAT6E2M3", "FLOAT6E3M2"}
    numbers = [number for name, number in TensorProto.DataType.items() if name not in refused]
    nodes, inputs, outputs, given, expected = [], [], [], {}, {}
    for number in numbers:
        dtype = helper.tensor_dtype_to_np_dtype(number)
        signed = dtype.kind != "b" and not dtype.name.startswith("uint") and "e8m0" not in dtype.name
        values = np.array([1, -2, -1, 1] if signed else [1, 2, 2, 1]).astype(np.float32).astype(dtype)
        for source, target, name in [
            (values, TensorProto.FLOAT, f"from_{dtype}"),
            (values.astype("f"), number, f"to_{dtype}"),
        ]:
            nodes.append(helper.make_node("Cast", [f"{name}_input"], [name], to=target))
            inputs.append(
                helper.make_tensor_value_info(
                    f"{name}_input", helper.np_dtype_to_tensor_dtype(source.dtype), [4]
                )
            )
            outputs.append(helper.make_empty_tensor_value_info(name))
            given[f"{name}_input"] = source[::-1]
            expected[name] = source[::-1].astype(helper.tensor_dtype_to_np_dtype(target))
    model = helper.make_model(
        helper.make_graph(nodes, "casts", inputs, outputs), opset_imports=[helper.make_opsetid("", 25)]
    )
    results = ingot.VirtualMachine(ingot.compile(model)).run(given)
    assert len(results) == 2 * 23
    for name, result in results.items():
        assert (name, result.dtype, result.tobytes()) == (
            name,
            expected[name].dtype,
            expected[name].tobytes(),
        )


def test_dlpack_carries_types_that_numpy_cannot():
    x = np.array([1.5, -3], ml_dtypes.bfloat16)
    back = ingot.Tensor(Producer(ingot.Tensor(x))).numpy()
    assert back.dtype == x.dtype
    assert np.shares_memory(back, x)
    with pytest.raises(ingot.Error, match="DLPack"):
        ingot.Tensor(x.astype(ml_dtypes.int4)).__dlpack__()


def test_plain_numbers_take_the_models_dtype_only_if_they_fit():
    machine = ingot.VirtualMachine(
        ingot.compile(text_model("m (uint8[n] x, uint8 k) => (uint8[n] y) { y = Add(x, k) }"))
    )
    assert machine.run({"x": [1, 250], "k": 5})["y"].tolist() == [6, 255]
    assert machine.run({"x": [], "k": np.uint8(5)})["y"].shape == (0,)
    for x, cause in [([1.5], "has dtype f64"), ([256], "256 out of bounds"), ([-1], "-1 out of bounds")]:
        with pytest.raises(ingot.Error, match=f'input "x".*{cause}'):
            machine.run({"x": x, "k": 5})


def test_only_numpy_is_needed(python, model_file, tmp_path):
    ingot.compile(text_model("m (float[1] x) => (bfloat16[1] y) { y = Cast<to = 16>(x) }")).save(
        tmp_path / "m"
    )
    script = """
        import sys
        sys.modules.update(onnx=None, ml_dtypes=None, google=None)
        import ingot
        print(ingot.InferenceSession(sys.argv[1]).run(["total"], {"x": [[1] * 4], "offset": [[2] * 4]})[0])
        machine = ingot.VirtualMachine(ingot.load(sys.argv[2]))
        print(machine.run_tensors({"x": [1]})["y"].dtype)
        try:
            machine.run({"x": [1]})
        except ImportError as error:
            print(error)
    """
    assert python(script, model_file, tmp_path / "m").splitlines() == [
        "[[3. 3. 3. 3.]]",
        "bfloat16",
        "NumPy has no bfloat16: install ml_dtypes",
    ]
