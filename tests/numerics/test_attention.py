"""The online softmax over several tiles of keys, against a softmax of whole rows in float64."""

import numpy as np
import pytest

SCORES = "t = Transpose <perm = [0, 2, 1]> (k)  p = MatMul(q, t)  s = Add(p, mask)  w = Softmax(s)"
GUARD = "n = IsNaN(w)  zero = Constant <value = float {0}> ()  g = Where(n, zero, w)"


def attention(model, guard=False):
    body = f"{SCORES}  {GUARD}  y = MatMul(g, v)" if guard else f"{SCORES}  y = MatMul(w, v)"
    inputs = "float[2, m, 8] q, float[2, n, 8] k, float[2, n, 20] v, float[m, n] mask"
    compiled = model(f"({inputs}) => (y) {{ {body} }}")
    assert "attention" in compiled.executable.disassemble()
    return compiled


def operands(random, queries, keys, spread=1):
    shapes = {"q": (2, queries, 8), "k": (2, keys, 8), "v": (2, keys, 20)}
    inputs = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    return inputs | {"q": inputs["q"] * spread, "mask": np.zeros((queries, keys), np.float32)}


def exact(q, k, v, mask, guard=False):
    scores = (q.astype(np.float64) @ k.transpose(0, 2, 1)).astype(np.float32) + mask
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores.astype(np.float64) - scores.max(-1, keepdims=True, initial=-np.inf))
        weights /= weights.sum(-1, keepdims=True)
    return (np.where(np.isnan(weights), 0, weights) if guard else weights) @ v


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "guarded"])
def attend(model, request):
    compiled = attention(model, request.param)

    def check(inputs, tolerance=2e-5):
        np.testing.assert_allclose(compiled(**inputs), exact(**inputs, guard=request.param), atol=tolerance)

    return check


@pytest.mark.parametrize("keys", [0, 1, 255, 256, 257, 513, 1000])
def test_any_number_of_keys(attend, random, keys):
    attend(operands(random, 13, keys))


def test_peaks_that_differ_widely_from_tile_to_tile(attend, random):
    attend(operands(random, 7, 900, spread=30), tolerance=2e-4)


@pytest.mark.parametrize("hidden", [-np.inf, np.finfo(np.float32).min])
@pytest.mark.parametrize("order", [1, -1], ids=["later_keys", "earlier_keys"])
def test_masks_that_hide_whole_tiles(attend, random, hidden, order):
    inputs = operands(random, 700, 700)
    inputs["mask"] = np.triu(np.full((700, 700), hidden, np.float32), 1)[::order, ::order].copy()
    attend(inputs)


@pytest.mark.parametrize("odd", [-np.inf, np.finfo(np.float32).min, np.inf, np.nan])
def test_a_row_that_is_all_hidden_or_spoilt_leaves_the_others_alone(attend, random, odd):
    inputs = operands(random, 20, 600)
    inputs["mask"][3] = inputs["mask"][6:12] = odd
    inputs["mask"][15, 400] = odd
    attend(inputs)


def test_the_error_does_not_grow_with_the_keys(attend, random):
    inputs = operands(random, 3, 200_000, spread=0.01)
    inputs["v"] += 1
    attend(inputs, tolerance=3e-6)
