"""Artifacts on processors that this machine is not, under qemu-user."""

import json
import platform
import subprocess

import numpy as np
import onnx
import pytest

from models.artifact import input_options
from models.common import ROOT, run_program
from models.generated import ModelBuilder, small_encoder
from models.inputs import make_inputs, save_inputs
from models.reference import check_outputs, run_reference
from tests.frontend.text_models import run_onnxruntime
from tests.models.networks import small_mobilenet, small_resnet
from tests.precision import products
from tests.python.support import text_model, with_initializers

pytestmark = pytest.mark.unsanitized

TOLERANCE = 1e-4
HOST = platform.machine()
OTHER, OTHER_TARGET = ("aarch64", "aarch64") if HOST == "x86_64" else ("x86_64", "x86-64-v3")
# qemu's names for processors. Nehalem is x86-64-v2 and Haswell is v3.
ARCHITECTURES = {
    "qemu64": "x86_64",
    "Nehalem": "x86_64",
    "SandyBridge": "x86_64",
    "Haswell": "x86_64",
    "Haswell,-xsave": "x86_64",
    "cortex-a53": "aarch64",
    "neoverse-n1": "aarch64",
    "max": "aarch64",
}
OTHER_PROCESSOR = "cortex-a53" if OTHER == "aarch64" else "Haswell"


@pytest.fixture(scope="module")
def foreign_ingot_run(build):
    """From a runtime-only build, which may look for neither LLVM nor Protobuf."""
    folder = build / f"tests/deploy/{OTHER}"
    settings = {
        "INGOT_ARCHITECTURE": OTHER,
        "INGOT_BUILD_COMPILER": "OFF",
        "CMAKE_DISABLE_FIND_PACKAGE_LLVM": "ON",
        "CMAKE_DISABLE_FIND_PACKAGE_Protobuf": "ON",
        "CMAKE_BUILD_TYPE": "None",
        "CMAKE_TOOLCHAIN_FILE": ROOT / "cmake/CrossToolchain.cmake",
        "CMAKE_PROJECT_INCLUDE": ROOT / "tests/deploy/quick_build.cmake",
    }
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    run_program(["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *definitions])
    subprocess.run(["cmake", "--build", folder, "--target", "ingot-run"], check=True)
    return folder / "bin/ingot-run"


@pytest.fixture
def emulate(ingot_run, foreign_ingot_run, tmp_path):
    """Runs ingot-run on a processor. Gives the finished process and its outputs."""

    def run(processor, artifact, inputs, *options):
        architecture = ARCHITECTURES[processor]
        foreign = ["-L", f"/usr/{OTHER}-linux-gnu", foreign_ingot_run]
        command = [f"qemu-{architecture}", "-cpu", processor]
        command += [ingot_run.path] if architecture == HOST else foreign
        command += [artifact, *input_options(save_inputs(inputs, tmp_path)), "--output-dir", tmp_path]
        result = subprocess.run(
            [*command, "--threads", "2", *options], capture_output=True, text=True, timeout=1800, check=False
        )
        return result, [np.load(file) for file in sorted(tmp_path.glob("output_*.npy"))]

    return run


@pytest.fixture
def check_on_other_architecture(ingot, emulate, tmp_path):
    def check(model, inputs):
        ingot("compile", model, "-o", tmp_path / "other.ingot", "--target", OTHER_TARGET)
        result, outputs = emulate(OTHER_PROCESSOR, tmp_path / "other.ingot", inputs)
        assert result.returncode == 0, result.stderr
        error = check_outputs(outputs, run_reference(model, inputs).outputs, TOLERANCE)
        print(f"{model.name} for {OTHER_TARGET}: relative error {error:.1e}")

    return check


def library_calls():
    """What instruction sets do differently or leave to the C library: halves, rounding, division, sines."""
    builder = ModelBuilder()
    node, types = builder.node, onnx.TensorProto
    x = node("Mul", builder.input("x", types.FLOAT, ["batch", 37]), builder.constant(20))
    quotient = node("Div", node("Cast", x, to=types.INT32), builder.constant(-3, np.int32))
    half = node("Cast", x, to=types.FLOAT16)
    terms = [node("Cast", value, to=types.FLOAT) for value in (quotient, half)]
    terms += [node(operator, x) for operator in ("Round", "Floor", "Sin", "Erf", "Tanh")]
    terms += [node("Mod", x, builder.constant(1.5), fmod=1), node("Log", node("Abs", x))]
    return builder.finish(node("Concat", *terms, axis=1), ["batch", 37 * len(terms)])


@pytest.mark.parametrize(
    "make_model",
    [
        pytest.param(lambda: small_resnet([1, 3, 45, 38]), id="resnet"),
        pytest.param(lambda: small_mobilenet([1, 3, 21, 30]), id="mobilenet"),
        pytest.param(lambda: small_encoder(vocabulary=50, width=36, heads=2, layers=1), id="encoder"),
        library_calls,
    ],
)
def test_the_other_architecture(check_on_other_architecture, make_model, tmp_path):
    onnx.save(make_model(), model := tmp_path / "model.onnx")
    check_on_other_architecture(model, make_inputs(model, {"batch": 3, "sequence": 13}, vocabulary=50))


@pytest.mark.parametrize("name", ["resnet18", "minilm"])
def test_the_zoo_on_the_other_architecture(zoo_model, name, check_on_other_architecture):
    model = zoo_model(name)
    check_on_other_architecture(model, make_inputs(model, {"batch": 1, "sequence": 37}, vocabulary=30522))


@pytest.fixture
def run_on_arm(emulate, tmp_path):
    """Gives the outputs on a CPU with matrix instructions, having checked that the kernels use one."""

    def run(precision, model, inputs, instruction):
        products.compile_in(precision, model, "neoverse-n2", tmp_path / "ir").save(tmp_path / "arm.ingot")
        assert any(instruction in file.read_text() for file in (tmp_path / "ir").glob("*.s"))
        result, outputs = emulate("max", tmp_path / "arm.ingot", inputs)
        assert result.returncode == 0, result.stderr
        return outputs

    return run


@pytest.mark.parametrize("name", ["matrices", "images"])
@pytest.mark.parametrize(("precision", "instruction"), [("int8", "smmla"), ("bfloat16", "bfmmla")])
def test_rounded_products_on_arm(run_on_arm, precision, instruction, name):
    random = np.random.default_rng(0)
    model = products.make_model(products.WITH_WEIGHTS[name], random)
    inputs = products.draw_inputs(model, {"N": 13, "H": 5, "W": 4}, random)
    expected = run_onnxruntime(model, inputs)
    for actual, wanted in zip(run_on_arm(precision, model, inputs, instruction), expected, strict=True):
        assert products.relative_error(actual, wanted) < products.TOLERANCES[precision]


def test_bytes_are_exact_on_arms_matrix_instruction(run_on_arm):
    random = np.random.default_rng(0)
    weights, x = (
        random.choice(np.array([-128, 127, 3, -50], np.int8), shape) for shape in ((96, 50), (29, 96))
    )
    model = products.make_model(
        "(int8[N,96] x, int8[96,50] w) => (y) { y = MatMulInteger(x, w) }", random, w=weights
    )
    np.testing.assert_array_equal(run_on_arm("", model, {"x": x}, "smmla")[0], x.astype(np.int32) @ weights)


def test_weights_in_blocks_on_arms_matrix_instruction(run_on_arm):
    random = np.random.default_rng(0)
    model, weights = products.nbits_model(random, 256, 50, zero_points=True)
    x = random.standard_normal((19, 256), np.float32)
    expected = products.rounded_in_blocks(x, 32) @ weights
    assert products.relative_error(run_on_arm("", model, {"x": x}, "smmla")[0], expected) < 1e-5


@pytest.fixture(scope="module")
def inputs(encoder):
    return make_inputs(encoder, {"batch": 2, "sequence": 7}, vocabulary=7000)


@pytest.fixture(scope="module")
def universal(ingot, encoder):
    path = encoder.with_name("universal.ingot")
    ingot("compile", encoder, "-o", path, "--target", "x86-64-v2,x86-64-v4,aarch64,x86-64-v3,neoverse-n1")
    return path


@pytest.mark.parametrize(
    ("processor", "target"),
    [
        ("Nehalem", "x86-64-v2"),
        ("SandyBridge", "x86-64-v2"),
        ("Haswell", "x86-64-v3"),
        # It has AVX2, but the operating system could not save its registers.
        ("Haswell,-xsave", "x86-64-v2"),
        ("cortex-a53", "aarch64"),
        ("neoverse-n1", "neoverse-n1"),
    ],
)
def test_each_processor_picks_its_own_code(emulate, universal, encoder, inputs, processor, target):
    result, outputs = emulate(processor, universal, inputs, "--runs", "1")
    assert f"(target: {target}," in result.stdout, result.stderr
    check_outputs(outputs, run_reference(encoder, inputs).outputs, TOLERANCE)


def test_variants_share_equal_weights(ingot, universal):
    report = json.loads(ingot("inspect", universal, "--json").stdout)
    levels = [variant["target"] for variant in report["variants"] if variant["target"].startswith("x86")]
    assert levels == ["x86-64-v4", "x86-64-v3", "x86-64-v2"]
    assert universal.stat().st_size < 1.2 * report["weight_bytes"]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_variants_share_the_weights_of_their_layers(ingot, emulate, tmp_path, dtype):
    """A convolution, and products of one row and of many, whose columns fill no whole panel."""
    generator = np.random.default_rng(0)
    shapes = {"filters": (160, 24, 1, 1), "first": (160, 1000), "second": (1000, 200)}
    stored = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    model = with_initializers(
        text_model(f"""m (float[1, 24, rows, 1] x) => (float[rows, 200] y) {{
            narrow = Cast<to = {stored}>(x)
            image = Conv(narrow, filters)
            shape = Constant<value_ints = [160, -1]>()
            columns = Reshape(image, shape)
            hidden = Gemm<transA = 1>(columns, first)
            product = MatMul(hidden, second)
            y = Cast<to = 1>(product)
        }}"""),
        **{name: (generator.standard_normal(shape) / 16).astype(dtype) for name, shape in shapes.items()},
    )
    onnx.save(model, source := tmp_path / "model.onnx")
    ingot(
        "compile",
        source,
        "-o",
        path := tmp_path / "all.ingot",
        "--target",
        "x86-64-v2,x86-64-v3,x86-64-v4,aarch64",
    )
    report = json.loads(ingot("inspect", path, "--json").stdout)
    assert path.stat().st_size < 1.05 * report["weight_bytes"] + 400_000
    for processor, rows in [
        ("Nehalem", 1),
        ("Nehalem", 13),
        ("Haswell", 1),
        ("Haswell", 13),
        ("cortex-a53", 13),
    ]:
        inputs = {"x": generator.standard_normal((1, 24, rows, 1), np.float32)}
        _, outputs = emulate(processor, path, inputs)
        check_outputs(
            outputs, run_reference(source, inputs).outputs, 5e-3 if dtype == np.float16 else TOLERANCE
        )


@pytest.mark.parametrize(
    ("processor", "targets", "closest", "feature"),
    [
        ("qemu64", "x86-64-v2,x86-64-v3", "x86-64-v2", "sse4.2"),
        ("Haswell", "x86-64-v4", "x86-64-v4", "avx512f"),
        ("cortex-a53", "neoverse-n1", "neoverse-n1", "dotprod"),
    ],
)
def test_a_lacking_processor_gets_an_error(
    ingot, emulate, encoder, inputs, tmp_path, processor, targets, closest, feature
):
    ingot("compile", encoder, "-o", tmp_path / "model.ingot", "--target", targets)
    result, _ = emulate(processor, tmp_path / "model.ingot", inputs)
    assert result.returncode == 1
    assert feature in result.stderr.split(f"compiled for {closest}, and this CPU lacks")[1]


@pytest.mark.parametrize(
    ("targets", "cause"),
    [
        ("x86-64-v3,", 'unknown target ""'),
        ("aarch64,aarch64", '"aarch64" is given twice'),
        ("aarch64,cuda:sm_80", "takes only CPUs"),
    ],
)
def test_bad_lists_of_targets(ingot, encoder, tmp_path, targets, cause):
    assert cause in ingot.error("compile", encoder, "-o", tmp_path / "model.ingot", "--target", targets)
