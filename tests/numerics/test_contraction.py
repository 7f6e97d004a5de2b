"""A model's own products are rounded, though a fused multiply-add would be faster."""

import numpy as np
import pytest

from tests.frontend.text_models import parse
from tests.random_graphs.campaign import runnable_targets


@pytest.mark.parametrize("target", runnable_targets())
@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("double", np.float64)])
@pytest.mark.parametrize("square", ["Mul({0}, {0})", "Pow({0}, two)"])
def test_equal_squares_cancel(model, random, target, name, dtype, square):
    run = model(
        f"""({name}[N] a, {name}[N] b) => (root, exponential, total) <{name} two = {{2}}> {{
            aa = {square.format("a")}  bb = {square.format("b")}  d = Sub(aa, bb)  root = Sqrt(d)
            again = Sub(bb, aa)  exponential = Exp(again)
            minus = Neg(bb)  once_more = Add(aa, minus)  total = ReduceSum(once_more) }}""",
        target=target,
    )
    a = (random.standard_normal(1001) * 1e4).astype(dtype)
    root, exponential, total = run(a=a, b=a)
    assert (root == 0).all()
    assert (exponential == 1).all()
    assert total == 0


def test_arithmetic_gives_the_bits_that_numpy_does(model, random):
    run = model("(float[N] a, float[N] b, float[N] c) => (y) { p = Mul(a, b)  y = Add(p, c) }")
    a, b, c = random.standard_normal((3, 1001)).astype(np.float32)
    np.testing.assert_array_equal(run(a=a, b=b, c=c), a * b + c)


@pytest.mark.parametrize(
    ("target", "fused"), [("x86-64-v3", "vfmadd"), ("aarch64", "fmla"), ("cuda:sm_80", "fma.rn")]
)
@pytest.mark.parametrize(("node", "fuses"), [("MatMul(a, b)", True), ("Tanh(a)", True), ("Sub(p, b)", False)])
def test_only_sums_of_products_and_approximations_fuse(ingot, tmp_path, target, fused, node, fuses):
    model = parse(f"(float[64,64] a, float[64,64] b) => (y) {{ p = Mul(a, a)  y = {node} }}")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    ingot(
        "compile",
        tmp_path / "model.onnx",
        "-o",
        tmp_path / "m",
        "--target",
        target,
        "--no-cublas",
        "--dump-ir",
        tmp_path,
    )
    code = "".join(path.read_text() for path in tmp_path.iterdir() if path.suffix in (".s", ".ptx"))
    assert (fused in code) == fuses
    # ptxas would fuse a product that does not say how it rounds.
    assert "mul.f32" not in code
