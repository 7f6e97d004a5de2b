"""Loads and casts that each width of vector does in its own way, against NumPy."""

import numpy as np
import onnx
import pytest

import ingot
from tests.python.support import text_model, with_initializers

TARGETS = ["native", "x86-64-v2", "x86-64-v3"]


@pytest.fixture(params=TARGETS)
def run(request, monkeypatch):
    """Runs the nodes on `x`, whose last sizes may be symbolic, with any stray access caught."""
    monkeypatch.setenv("INGOT_GUARD_PAGES", "1")

    def run(nodes, x, symbolic=0, **constants):
        sizes = [f"n{axis}" if axis >= x.ndim - symbolic else str(size) for axis, size in enumerate(x.shape)]
        model = text_model(f"m (float[{', '.join(sizes)}] x) => (y) {{ {nodes} }}")
        model.graph.input[0].type.tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        executable = ingot.compile(with_initializers(model, **constants), request.param)
        try:
            machine = ingot.VirtualMachine(executable, 1)
        except ingot.Error as error:
            pytest.skip(str(error))
        return machine.run({"x": x})["y"]

    return run


def random(*shape, dtype=np.float32):
    return np.random.default_rng(0).integers(0, 200, shape).astype(dtype)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64])
@pytest.mark.parametrize(("shape", "symbolic"), [((37, 50), 0), ((37, 50), 2), ((8, 4), 0)])
def test_tiles_are_turned_round(run, shape, symbolic, dtype):
    x = random(*shape, dtype=dtype)
    np.testing.assert_array_equal(run("y = Transpose(x)", x, symbolic), x.T)


def test_a_transpose_from_main_memory(run):
    x = random(3001, 2950)
    np.testing.assert_array_equal(run("y = Transpose(x)", x), x.T)


@pytest.mark.parametrize(
    "table",
    [np.arange(125) // 3, np.arange(42)[::-1], np.arange(84) * 7 % 42, np.minimum(np.arange(64), 41)],
    ids=["enlarging", "backwards", "scattered", "up to the end"],
)
def test_a_table_of_positions(run, table):
    x = random(3, 42)
    np.testing.assert_array_equal(run("y = Gather<axis = 1>(x, table)", x, table=table), x[:, table])


@pytest.mark.parametrize("symbolic", [0, 2])
@pytest.mark.parametrize("factor", [2, 3])
def test_repeating_pixels(run, factor, symbolic):
    x = random(2, 9, 5, 21)
    y = run('y = Resize(x, "", scales)', x, symbolic, scales=np.float32([1, 1, factor, factor]))
    np.testing.assert_array_equal(y, x.repeat(factor, 2).repeat(factor, 3))


@pytest.mark.parametrize("step", [2, 3, 4])
@pytest.mark.parametrize("length", [1, 37, 70])
def test_every_few_elements_up_to_the_last(run, step, length):
    x = random(3, (length - 1) * step + 1)
    bounds = {
        "start": np.int64([0]),
        "end": np.int64([2**62]),
        "axis": np.int64([1]),
        "step": np.int64([step]),
    }
    np.testing.assert_array_equal(run("y = Slice(x, start, end, axis, step)", x, 1, **bounds), x[:, ::step])


@pytest.mark.parametrize("source", [np.float32, np.float64])
@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint32, np.uint64])
def test_floats_become_the_nearest_integers_that_there_are(run, source, dtype):
    limits = np.iinfo(dtype)
    edges = [
        source(limit) for limit in (limits.min, limits.max, 0, -1, -0.9, 2.9, 2**31, 2**40, np.inf, -np.inf)
    ]
    x = source(
        [np.nextafter(edge, source(way)) for edge in edges for way in (-np.inf, edge, np.inf)] + [np.nan] * 2
    )
    expected = [0 if np.isnan(each) else int(max(limits.min, min(limits.max, float(each)))) for each in x]
    y = run(f"y = Cast<to = {onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))}>(x)", x)
    assert y.tolist() == expected


@pytest.mark.parametrize("symbolic", [0, 2])
@pytest.mark.parametrize("image", [(1, 1), (7, 9), (3, 64)])
def test_channels_that_a_reshape_has_joined_to_their_pixels(run, image, symbolic):
    x, scale = random(2, 6, *image), random(6)
    y = run("y = GroupNormalization<num_groups = 2>(x, scale, scale)", x, symbolic, scale=scale)
    groups = x.reshape(2, 2, -1).astype(np.float64)
    normal = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    np.testing.assert_allclose(y, (normal.reshape(x.shape) + 1) * scale[:, None, None], atol=1e-3)
