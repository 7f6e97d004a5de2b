"""`ingot compile --target cuda:...` and what it makes, run on the stand-in driver."""

import json
import shutil

import numpy as np
import pytest

from tests.frontend import test_control_flow
from tests.frontend.text_models import Case, name_of

pytestmark = pytest.mark.usefixtures("stand_in_gpu")

LAYER = "(float[N,256] x, float[256,64] v) => (y) { p = MatMul(x, v)  y = Tanh(p) }"
LAYER_INPUTS = {"x": np.full((1, 256), 2**-8, np.float32), "v": np.ones((256, 64), np.float32)}


@pytest.fixture
def no_ptxas(monkeypatch):
    monkeypatch.setenv("INGOT_PTXAS", "")


def cublas_calls(folder):
    lines = (folder / "ir/bytecode.txt").read_text().splitlines()
    return [line.split("; cublas.")[1].split(",")[0] for line in lines if "; cublas." in line]


PRODUCTS = [
    (
        Case(
            "bias, addend and relu",
            """(float[N,L,224] x, float[224,40] w, float[40] wb, float[N,L,40] r) => (y) {
                p = MatMul(x, w)  s = Add(r, p)  b = Add(s, wb)  y = Relu(b) }""",
        ),
        ["f32.bias.addend"],
    ),
    (
        Case(
            "only the tanh form of gelu",
            """(float[L,160] x, float[160,64] w, float[160,72] w2) => (y, z) {
                p = MatMul(x, w)  y = Gelu <approximate = "tanh"> (p)  q = MatMul(x, w2)  z = Gelu(q) }""",
        ),
        ["f32.gelu_tanh", "f32"],
    ),
    (
        Case(
            "transposes",
            """(float[130,L] a, float[H,130] b, float[H] c) => (y) {
                y = Gemm <transA = 1, transB = 1> (a, b, c) }""",
        ),
        ["f32.transpose_left.transpose_right.bias"],
    ),
    (
        Case(
            "batches, and a result with two users",
            """(float[N,3,L,33] a, float[N,3,H,33] b, float[N,3,L,H] r) => (y, p) {
                t = Transpose <perm = [0,1,3,2]> (b)  p = MatMul(a, t)  y = Add(p, r) }""",
        ),
        ["f32.transpose_right"],
    ),
    (
        Case(
            "other floats",
            """(float16[L,128] h, float16[128,64] w, float16[64] wb, double[L,128] d, double[128,64] w2)
                => (y, z) {
                p = MatMul(h, w)  y = Add(p, wb)  q = MatMul(d, w2)  z = Relu(q) }""",
            tolerance=2e-2,
        ),
        ["f16.bias", "f64"],
    ),
    (
        Case(
            "what stays generated",
            """(float[4,64] a, float[64,64] w, float[L,H] b, float[H,W] c, float[L,64] d, float[3,64,W] e)
                => (small, any_depth, broadcast) {
                small = MatMul(a, w)  any_depth = MatMul(b, c)  broadcast = MatMul(d, e) }""",
        ),
        [],
    ),
]


@pytest.mark.usefixtures("no_ptxas")
@pytest.mark.parametrize(("case", "calls"), PRODUCTS, ids=[case.name for case, _ in PRODUCTS])
def test_large_products_go_to_cublas(case, calls, for_gpu, tmp_path):
    case.check(for_gpu)
    assert cublas_calls(tmp_path) == calls


@pytest.mark.usefixtures("no_ptxas")
@pytest.mark.parametrize("refusal", ["none_found", "no_epilogue"])
@pytest.mark.parametrize("case", [case for case, calls in PRODUCTS if calls], ids=name_of)
def test_every_kind_of_product_runs_if_cublas_refuses_it(case, refusal, for_gpu, monkeypatch):
    monkeypatch.setenv("INGOT_STAND_IN_REFUSAL", refusal)
    case.check(for_gpu)


@pytest.mark.usefixtures("no_ptxas")
@pytest.mark.parametrize("refusal", ["search_fails", "none_found", "call_unsupported", "launch_fails"])
def test_no_kind_of_refusal_ends_the_run(refusal, for_gpu, tmp_path, monkeypatch):
    program = for_gpu("""(float[N,256] x, float[256,64] v) => (y) {
        a = Cast <to = 16> (x)  b = Cast <to = 16> (v)  p = MatMul(a, b)  y = Cast <to = 1> (p) }""")
    assert cublas_calls(tmp_path) == ["bf16"]
    x, v = np.eye(3, 256, dtype=np.float32), np.arange(256 * 64, dtype=np.float32).reshape(256, 64) - 100
    monkeypatch.setenv("INGOT_STAND_IN_REFUSAL", refusal)
    np.testing.assert_array_equal(program(x=x, v=v)[0], v[:3])


@pytest.mark.usefixtures("no_ptxas")
def test_cublas_still_multiplies_if_it_refuses_only_the_epilogue(for_gpu, ingot, monkeypatch):
    program = for_gpu("(float[N,256] x, float[256,64] v, float[64] c) => (y) { y = Gemm(x, v, c) }")
    monkeypatch.setenv("INGOT_STAND_IN_REFUSAL", "no_epilogue")
    monkeypatch.setenv("INGOT_STAND_IN_TRACE", "1")
    trace = ingot(*program.arguments(LAYER_INPUTS | {"c": np.ones(64, np.float32)})).stderr.split()
    assert (trace.count("cublasLtMatmul"), trace.count("cuLaunchKernel")) == (1, 1)


@pytest.mark.usefixtures("no_ptxas")
def test_a_refused_product_may_have_more_elements_than_its_grid_has_threads(for_gpu, tmp_path, monkeypatch):
    program = for_gpu("(float[N,64] x, float[64,W] v, float[W] c) => (y) { y = Gemm(x, v, c) }")
    assert cublas_calls(tmp_path) == ["f32.bias"]
    generator = np.random.default_rng(0)
    x, v, c = (np.float32(generator.integers(-4, 5, shape)) for shape in [(1030, 64), (64, 1024), 1024])
    monkeypatch.setenv("INGOT_STAND_IN_REFUSAL", "no_epilogue")
    np.testing.assert_array_equal(program(x=x, v=v, c=c)[0], x @ v + c)


@pytest.mark.usefixtures("no_ptxas")
@pytest.mark.parametrize("activation", ["Relu", 'Gelu <approximate = "tanh">'])
def test_an_activation_after_a_product_keeps_nan(activation, for_gpu, tmp_path):
    program = for_gpu(f"(float[N,256] x, float[256,64] v) => (y) {{ p = MatMul(x, v)  y = {activation}(p) }}")
    x = np.full((3, 256), [[-1], [np.nan], [1]], np.float32)
    [y] = program(x=x, v=LAYER_INPUTS["v"])
    assert len(cublas_calls(tmp_path)) == 1
    np.testing.assert_array_equal(y, np.full((3, 64), [[0], [np.nan], [256]]))


@pytest.mark.usefixtures("no_ptxas")
@pytest.mark.parametrize("case", test_control_flow.CASES, ids=name_of)
def test_control_flow_agrees_with_onnxruntime(case, for_gpu):
    case.check(for_gpu)


def test_a_batch_may_be_larger_than_one_call_of_cublas_takes(for_gpu, tmp_path):
    program = for_gpu("(float[N,L,32] a, float[N,32,W] b) => (y) { y = MatMul(a, b) }")
    generator = np.random.default_rng(0)
    a, b = (generator.standard_normal((33000, *shape), np.float32) for shape in [(1, 32), (32, 2)])
    np.testing.assert_allclose(program(a=a, b=b)[0], a @ b, 1e-4, 1e-4)
    assert cublas_calls(tmp_path) == ["f32"]


def test_a_long_loop_goes_to_the_driver_in_parts(for_gpu):
    program = for_gpu("""(float[2] x, int64 count) => (y) <float one = {1}> {
        y = Loop(count, , x) <body = body (int64 i, bool go, float[2] p) => (go, q) { q = Add(p, one) }> }""")
    assert program(x=np.float32([1, 2]), count=np.int64(9001))[0].tolist() == [9002, 9003]


def test_shapes_may_depend_on_data(for_gpu):
    Case(
        "",
        """(float[L,H] x) => (where, kept) <float zero = {0}> {
            positive = Greater(x, zero)  where = NonZero(positive)
            places = Transpose(where)  kept = GatherND(x, places) }""",
    ).check(for_gpu)


def test_random_numbers_are_those_of_the_cpu(for_gpu):
    model = """(int64 count) => (all) {
        all = Loop(count, "") <body = body (int64 i, bool go) => (go, r) {
            r = RandomNormal <shape = [50], seed = 4.0> () }> }"""
    [on_gpu] = for_gpu(model)(count=np.int64(3))
    [on_cpu] = for_gpu(model, target="native")(count=np.int64(3))
    np.testing.assert_allclose(on_gpu, on_cpu, 1e-5, 1e-5)


def test_a_bad_index_is_reported_before_the_size_that_it_spoils(for_gpu):
    program = for_gpu("""(int64[2] sizes, int64[1] at) => (y) {
        size = Gather(sizes, at)  y = ConstantOfShape(size) }""")
    assert program(sizes=np.int64([-1, 3]), at=np.int64([1]))[0].shape == (3,)
    assert 'node "size" (Gather' in program.error(sizes=np.int64([-1, 3]), at=np.int64([2]))


def test_without_cublas_only_the_driver_is_needed(for_gpu, stand_in_folder, tmp_path, monkeypatch):
    folder = tmp_path / "libraries"
    folder.mkdir()
    (folder / "libcuda.so.1").symlink_to(stand_in_folder / "libcuda.so.1")
    for version in (12, 13):
        (folder / f"libcublasLt.so.{version}").write_text("This hides any that is installed.")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder))
    message = for_gpu(LAYER).error(**LAYER_INPUTS)
    assert "cannot open cuBLAS" in message
    assert "--no-cublas" in message
    np.testing.assert_allclose(for_gpu(LAYER, "--no-cublas")(**LAYER_INPUTS)[0], np.tanh(1), 1e-6)


@pytest.mark.parametrize(
    ("driver", "installed", "message"),
    [
        (13000, [13], None),
        (13000, [12], None),
        (12080, [12, 13], None),
        (12080, [13], "install version 12, since the driver supports CUDA 12.8"),
        (11080, [12, 13], "too old for cuBLAS: it supports CUDA 11.8"),
    ],
)
def test_only_a_cublas_that_the_driver_can_start_is_chosen(
    driver, installed, message, for_gpu, stand_in_folder, tmp_path, monkeypatch
):
    program = for_gpu(LAYER)
    for version in {12, 13} - set(installed):
        (tmp_path / f"libcublasLt.so.{version}").write_text("This hides any that is installed.")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{tmp_path}:{stand_in_folder}")
    monkeypatch.setenv("INGOT_STAND_IN_DRIVER", str(driver))
    if message:
        assert message in program.error(**LAYER_INPUTS)
    else:
        np.testing.assert_allclose(program(**LAYER_INPUTS)[0], np.tanh(1), 1e-6)


def test_tf32_is_used_only_on_request(for_gpu, ingot, tmp_path):
    inputs = {"x": np.full((1, 256), 2**-8 + 2**-21, np.float32), "v": LAYER_INPUTS["v"]}
    model = "(float[N,256] x, float[256,64] v) => (y) { y = MatMul(x, v) }"
    for options in ([], ["--no-cublas"]):
        assert (for_gpu(model, *options)(**inputs)[0] == 1 + 2**-13).all()
        assert (for_gpu(model, *options, "--tf32")(**inputs)[0] == 1).all()
    message = ingot.error("compile", tmp_path / "model.onnx", "-o", tmp_path / "refused.ingot", "--tf32")
    assert "tf32 is for CUDA targets" in message


def test_what_the_machine_lacks_is_named(for_gpu, tmp_path, monkeypatch):
    program = for_gpu(LAYER, target="cuda:sm_86")
    (tmp_path / "libcuda.so.1").write_text("This hides any that is installed.")
    for variable, value, message in [
        ("LD_LIBRARY_PATH", tmp_path, "cannot open the NVIDIA driver"),
        ("INGOT_STAND_IN_DRIVER", 11040, "it supports CUDA 11.4, and Ingot needs 11.8"),
        ("INGOT_STAND_IN_DEVICES", 0, "finds no GPU"),
        ("INGOT_STAND_IN_CAPABILITY", 80, "is only sm_80"),
        ("INGOT_STAND_IN_MEMORY", 30000, "is out of memory"),
    ]:
        with monkeypatch.context() as patch:
            patch.setenv(variable, str(value))
            assert message in program.error(**LAYER_INPUTS)


@pytest.mark.parametrize("options", [[], ["--no-cublas"]])
def test_graphs_are_made_while_another_thread_waits_for_the_whole_gpu(options, for_gpu, ingot, monkeypatch):
    model = """(float[N,256] x, float[256,64] v, float[64,8] u) => (y) {
        p = MatMul(x, v)  s = LogSoftmax(p)  y = MatMul(s, u) }"""
    artifact = for_gpu(model, *options).artifact
    monkeypatch.setenv("INGOT_STAND_IN_BYSTANDER", "1")
    monkeypatch.setenv("INGOT_STAND_IN_TRACE", "1")
    assert "cuGraphLaunch" in ingot("bench", artifact, "--dim", "N=2", "--runs", 3).stderr


def test_bench_and_profile_use_the_gpus_clock(for_gpu, ingot):
    artifact = for_gpu(LAYER).artifact
    options = ["--dim", "N=2", "--runs", 2, "--json"]
    assert json.loads(ingot("bench", artifact, *options).stdout)["device_median_ms"] > 0
    kernels = json.loads(ingot("profile", artifact, *options).stdout)["kernels"]
    assert sorted(kernel["onnx_nodes"] for kernel in kernels) == [["p"], ["y"]]
    assert all(kernel["total_ms"] > 0 for kernel in kernels)
    assert sorted(kernel["operations"] for kernel in kernels) == [2 * 64, 2 * 2 * 256 * 64]


@pytest.mark.skipif(not shutil.which("ptxas"), reason="the CUDA toolkit is not installed")
@pytest.mark.parametrize("chip", ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90"])
def test_an_artifact_holds_a_cubin_beside_the_ptx(chip, for_gpu, tmp_path, monkeypatch):
    def artifact():
        return for_gpu(LAYER, target=f"cuda:{chip}").artifact.read_bytes()

    whole = artifact()
    [ptx] = (tmp_path / "ir").glob("*.ptx")
    assert f".target {chip}" in ptx.read_text()
    assert ptx.read_bytes() in whole
    assert b"\x7fELF" in whole
    assert artifact() == whole
    monkeypatch.setenv("INGOT_PTXAS", "")
    assert b"\x7fELF" not in artifact()


def test_a_ptxas_that_does_not_work_is_named(for_gpu, ingot, tmp_path, monkeypatch):
    for_gpu(LAYER)
    command = ["compile", tmp_path / "model.onnx", "-o", tmp_path / "refused.ingot", "--target", "cuda:sm_80"]
    for ptxas, message in [("false", "false failed; set INGOT_PTXAS"), ("/missing", "is not a program")]:
        monkeypatch.setenv("INGOT_PTXAS", ptxas)
        assert message in ingot.error(*command)
