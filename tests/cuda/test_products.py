"""The main loop of a product on tensor cores, and products of narrow weights."""

import os
import re
import shutil
import subprocess

import numpy as np
import nvidia
import pytest

from models.reference import relative_error
from tests.frontend import test_weight_only as narrow
from tests.frontend.text_models import Case, name_of

pytestmark = pytest.mark.usefixtures("stand_in_gpu")

HALF_PRODUCT = "(float16[L,N] x, float16[N,H] v) => (y) { y = MatMul(x, v) }"


def product(rows, depth, columns):
    return f"""(float16[{rows},{depth}] x, float16[{columns},{depth}] v) => (y) {{
        y = Gemm <transB = 1> (x, v) }}"""


def main_loop(sass):
    """The instructions from the target of the backward branch around the tensor cores' work, to that branch.

    Those under `@!PT`, which never run, are left out.
    """
    lines = sass.splitlines()
    labels = {line.strip().rstrip(":"): index for index, line in enumerate(lines) if line.startswith(".L_")}
    for end, line in enumerate(lines):
        branch = re.search(r"BRA.*\((\.L_\w+)\)", line)
        if branch and any("HMMA" in each for each in lines[labels[branch[1]] : end]):
            return re.findall(r"\*/\s+(?:@!?U?P\d )?([A-Z]\w*)", "\n".join(lines[labels[branch[1]] : end]))
    raise AssertionError("no loop holds an HMMA")


@pytest.mark.skipif(not shutil.which("ptxas"), reason="the CUDA toolkit is not installed")
@pytest.mark.parametrize("chip", ["sm_80", "sm_90"])
def test_the_main_loop_only_copies_loads_matrices_and_multiplies(chip, for_gpu, tmp_path):
    model = "(float16[4096,4096] x, float16[4096,4096] v) => (y) { y = MatMul(x, v) }"
    for_gpu(model, "--no-cublas", target=f"cuda:{chip}")
    [ptx] = (tmp_path / "ir").glob("*.ptx")
    subprocess.run(["ptxas", "-arch", chip, "-o", tmp_path / "cubin", ptx], check=True)
    folders = os.pathsep.join(f"{folder}/cu13/bin" for folder in nvidia.__path__)
    command = [shutil.which("nvdisasm", path=folders), "-c", tmp_path / "cubin"]
    loop = main_loop(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    assert {"LDGSTS", "LDSM", "HMMA"} <= set(loop)
    assert not {"LDG", "LD", "LDS", "STS", "LDL", "STL"} & set(loop)


@pytest.mark.parametrize(
    ("text", "shapes", "dtype"),
    [
        (product(1536, 160, 1152), [(1536, 160), (1152, 160)], np.float16),
        (product(200, 192, 72), [(200, 192), (72, 192)], np.float16),
        (product(16, 1024, 16), [(16, 1024), (16, 1024)], np.float16),
    ],
    ids=["large tiles", "edges", "split depth"],
)
def test_tiles_are_filled_and_read_with_no_bank_conflict(text, shapes, dtype, for_gpu, ingot, monkeypatch):
    program = for_gpu(text, "--no-cublas")
    random = np.random.default_rng(0)
    x, v = (random.integers(-2, 3, shape).astype(dtype) for shape in shapes)
    monkeypatch.setenv("INGOT_STAND_IN_BANKS", "1")
    report = ingot(*program.arguments({"x": x, "v": v})).stderr
    counts = np.array(re.findall(r"(\d+) conflicts in (\d+) accesses", report), int).sum(0)
    assert counts[0] == 0 < counts[1]
    [y] = program.outputs()
    np.testing.assert_array_equal(y, np.float32(x) @ np.float32(v).T)


def test_a_kernel_may_have_more_shared_memory_than_it_can_declare(for_gpu, tmp_path):
    for_gpu(product(1536, 160, 1152), "--no-cublas")
    [ptx] = (tmp_path / "ir").glob("*.ptx")
    assert ".extern .shared" in ptx.read_text()


CASES = [
    Case("any sizes", HALF_PRODUCT, tolerance=1e-2),
    Case(
        "parts of a convolution",
        """(float[1,96,5,6] x, float[40,96,3,3] w, float[40] wb) => (y) {
            c = Conv <pads = [1,1,1,1]> (x, w, wb)  y = Relu(c) }""",
        tolerance=2e-4,
    ),
    Case(
        "parts of an odd depth",
        "(float[2,9,1031] x, float[1031,21] w) => (y) { y = MatMul(x, w) }",
        tolerance=2e-4,
    ),
    Case("groups of blocks", "(float[L,16] x, float[16,3072] w) => (y) { y = MatMul(x, w) }"),
    Case(
        "an operand that is transposed first",
        "(float16[520,32] x, float16[32,W] v) => (y) { y = MatMul(x, v) }",
        tolerance=1e-2,
    ),
    *(
        Case(
            f"{left} by {right}",
            f"({left}[L,200] x, {right}[200,50] w) => (y) {{ y = MatMulInteger(x, w) }}",
            integers=(0, 128),
        )
        for left, right in [("int8", "int8"), ("uint8", "int8"), ("uint8", "uint8")]
    ),
]


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_products_agree_with_onnxruntime(case, for_gpu):
    case.check(lambda model: for_gpu(model, "--no-cublas"))


@pytest.mark.parametrize("left", ["int8", "uint8"])
@pytest.mark.parametrize("right", ["int8", "uint8"])
def test_bytes_meet_on_tensor_cores_exactly(left, right, for_gpu, tmp_path):
    program = for_gpu(f"({left}[L,192] x, {right}[192,40] v) => (y) {{ y = MatMulInteger(x, v) }}")
    random = np.random.default_rng(0)
    x, v = (
        random.integers(0, 256, shape).astype(dtype)
        for shape, dtype in [((33, 192), left), ((192, 40), right)]
    )
    np.testing.assert_array_equal(program(x=x, v=v)[0], np.int32(x) @ np.int32(v))
    assert any("mma.sync.aligned.m16n8k32" in path.read_text() for path in (tmp_path / "ir").glob("*.ptx"))


@pytest.mark.parametrize(
    ("bits", "block", "zero_points", "dtype"),
    [
        (4, 32, "packed", np.float32),
        (4, 16, None, np.float16),
        (8, 64, "packed", np.float32),
        (2, 32, None, np.float32),
    ],
)
def test_quantized_weights_stay_narrow(bits, block, zero_points, dtype, for_gpu, monkeypatch):
    monkeypatch.setenv("INGOT_PTXAS", "")
    model, weights, bias = narrow.nbits(bits, block, 200, 1001, zero_points, dtype)
    program = for_gpu(model)
    for rows in (1, 3, 21):
        x = np.random.default_rng(rows).standard_normal((1, rows, 200)).astype(dtype)
        assert relative_error(program(x=x)[0], x @ weights + bias) < (2e-6 if dtype == np.float32 else 1e-3)
    narrow.assert_stays_narrow(program, model)


@pytest.mark.parametrize("chip", [100, 120])
def test_later_gpus_are_targets(chip, for_gpu, monkeypatch):
    monkeypatch.setenv("INGOT_STAND_IN_CAPABILITY", str(chip))
    CASES[0].check(lambda model: for_gpu(model, "--no-cublas", target=f"cuda:sm_{chip}"))
