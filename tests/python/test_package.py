"""The stubs, the examples, and what users install.

With INGOT_TEST_INSTALL=1, after `./dev package`, the wheels and the last commit are installed in new
environments. That needs the package index and conda-forge, and builds the commit.
"""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import ingot
from ingot import _core

ROOT = Path(__file__).resolve().parents[2]
# As it was before the fixtures pointed it at the build.
USERS_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
EXAMPLES = {
    "build_graph.py": ([], "softmax"),
    "custom_operators.py": ([], "[0.5, 2.0, 4.5]\n"),
    "run_model.py": (["{model}", "m.ingot"], "y float32 (1, 3)\ntotal float32 (1, 4)\n"),
    "schedule_matmul.py": ([], "GFLOP/s"),
    "switch_runtime.py": (["{model}"], "y ['batch', 3] (2, 3)\n"),
}


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_stub_is_that_of_the_extension(tmp_path):
    """`./dev build ingot_python_stub` writes it anew."""
    folder, fresh = Path(_core.__file__).parent, tmp_path / "_core.pyi"
    output_of(
        sys.executable,
        "-m",
        "nanobind.stubgen",
        "--exclude-docstrings",
        "-i",
        folder,
        "-m",
        "_core",
        "-o",
        fresh,
    )
    assert (ROOT / "python/ingot/_core.pyi").read_text() == fresh.read_text()


def test_the_versions_agree():
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"] == ingot.__version__


@pytest.mark.parametrize(
    "example", sorted((ROOT / "examples/python").glob("*.py")), ids=lambda path: path.name
)
def test_an_example(example, model_file, tmp_path):
    arguments, expected = EXAMPLES[example.name]
    assert expected in output_of(
        sys.executable, example, *(word.format(model=model_file) for word in arguments), cwd=tmp_path
    )


installs = pytest.mark.skipif(not os.environ.get("INGOT_TEST_INSTALL"), reason="set INGOT_TEST_INSTALL=1")
USE = """if True:
    import sys, numpy, ingot
    executable = ingot.compile(sys.argv[1])
    inputs = executable.sample_inputs()
    numpy.savez("inputs", **inputs)
    numpy.savez("alone", *ingot.VirtualMachine(executable).run(inputs).values())
    executable.save("minilm.ingot")
    if "inside" in sys.argv:
        import onnxruntime
        ingot.provider.enable(report=True, cache_directory=None)
        numpy.savez("inside", *onnxruntime.InferenceSession(sys.argv[1]).run(None, inputs))
    try:
        ingot.compile(b"No model")
    except ingot.Error:
        print(open("/proc/self/maps").read())
"""


def from_conda(folder, specifications, *options):
    (requirements := folder.with_suffix(".txt")).write_text("\n".join(specifications))
    output_of(sys.executable, ROOT / "scripts/conda_packages.py", *options, folder, requirements)
    return folder


def install(python, folder, *what):
    output_of(python, "-m", "venv", folder / "venv", env=USERS_ENVIRONMENT)
    output_of(folder / "venv/bin/pip", "install", *what, env=USERS_ENVIRONMENT)
    return folder / "venv/bin"


def run_minilm(python, command, folder, ways=("alone", "inside")):
    """The first two each start a command line. Returns the libraries that Python loaded."""
    from models.reference import run_reference

    model = output_of(sys.executable, "-m", "models.zoo", "minilm", cwd=ROOT, env=USERS_ENVIRONMENT).strip()
    options = {"cwd": folder, "env": USERS_ENVIRONMENT}
    result = subprocess.run(
        [*python, "-c", USE, model, *ways], capture_output=True, text=True, check=False, **options
    )
    assert (result.returncode, "has run in Ingot" in result.stderr) == (0, "inside" in ways), result.stderr
    expected = run_reference(Path(model), dict(np.load(folder / "inputs.npz"))).outputs
    for name in ways:
        for actual, wanted in zip(np.load(folder / f"{name}.npz").values(), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, atol=1e-4)
    output_of(*command, "compile", model, "-o", "again.ingot", **options)
    assert (folder / "again.ingot").read_bytes() == (folder / "minilm.ingot").read_bytes()
    return {Path(word) for word in result.stdout.split() if ".so" in word}


@installs
@pytest.mark.unsanitized
def test_an_installation_from_git(tmp_path):
    programs = install(sys.executable, tmp_path, "onnxruntime", f"git+{ROOT.as_uri()}")
    assert run_minilm([programs / "python"], [programs / "ingot"], tmp_path)


@installs
@pytest.mark.unsanitized
# ONNX Runtime may have no wheel for the newest Python yet.
@pytest.mark.parametrize(
    ("version", "has_onnxruntime"), [("3.11.*", True), ("3.12.*", True), (">=3.13", False)]
)
def test_a_wheel_on_glibc_2_28(version, has_onnxruntime, tmp_path):
    """The C and C++ libraries are those of RHEL 8's time, and the loader looks nowhere else."""
    assert all(wheel.stat().st_size <= 40e6 for wheel in (ROOT / "dist").glob("*.whl"))
    python = from_conda(tmp_path / "python", [f"python {version}"], "--with-dependencies") / "bin/python"
    old = from_conda(
        tmp_path / "old", ["sysroot_{platform} ==2.28", "libstdcxx-ng 9.*", "libgcc-ng 9.*", "libzlib"]
    )
    programs = install(
        python, tmp_path, "--find-links", ROOT / "dist", "ingot-onnx" + "[provider]" * has_onnxruntime
    )
    [loader] = old.glob("*/sysroot/lib64/ld-linux*")
    start = [loader, "--inhibit-cache", "--library-path", f"{loader.parent}:{old / 'lib'}"]
    [command] = {path.resolve() for path in tmp_path.glob("venv/lib/*/site-packages/ingot/bin/ingot")}
    ways = ["alone", "inside"] if has_onnxruntime else ["alone"]
    libraries = run_minilm([*start, programs / "python"], [*start, command], tmp_path, ways)
    assert libraries
    assert [
        path for path in libraries if not path.is_relative_to(tmp_path) and "gconv" not in path.parts
    ] == []
