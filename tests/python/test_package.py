"""The stubs, the examples, and what users install.

With INGOT_TEST_INSTALL=1, after `./dev package`, the wheel and the last commit are each installed in a new
environment. That needs the package index, and builds the commit.
"""

import os
import subprocess
import sys
import tomllib
import zipfile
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


@pytest.mark.unsanitized
@pytest.mark.skipif(not os.environ.get("INGOT_TEST_INSTALL"), reason="set INGOT_TEST_INSTALL=1")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installation_runs_minilm(source, tmp_path):
    from models.reference import run_reference

    output_of(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    options = {"cwd": tmp_path, "env": USERS_ENVIRONMENT}
    wheel = max((ROOT / "dist").glob("ingot_onnx-*.whl"), key=os.path.getmtime)
    output_of(programs / "pip", "install", wheel if source == "wheel" else f"git+{ROOT.as_uri()}", **options)

    model = output_of(sys.executable, "-m", "models.zoo", "minilm", cwd=ROOT, env=USERS_ENVIRONMENT).strip()
    script = """if True:
        import sys, numpy, ingot
        executable = ingot.compile(sys.argv[1])
        inputs = executable.sample_inputs()
        numpy.savez("inputs", **inputs)
        numpy.savez("outputs", *ingot.VirtualMachine(executable).run(inputs).values())
        executable.save("minilm.ingot")
        print(open("/proc/self/maps").read())
    """
    libraries = output_of(programs / "python", "-c", script, model, **options)
    expected = run_reference(Path(model), dict(np.load(tmp_path / "inputs.npz"))).outputs
    for actual, wanted in zip(np.load(tmp_path / "outputs.npz").values(), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-4)
    output_of(programs / "ingot", "compile", model, "-o", "again.ingot", **options)
    assert (tmp_path / "again.ingot").read_bytes() == (tmp_path / "minilm.ingot").read_bytes()

    if source == "wheel":
        assert sum("libLLVM" in name for name in zipfile.ZipFile(wheel).namelist()) == 1
        [command] = (tmp_path / "venv").glob("lib/*/site-packages/ingot/bin/ingot")
        words = (libraries + output_of("ldd", command)).split()
        outside = {Path(word).name for word in words if word.startswith(("/usr/lib", "/lib"))}
        assert not [
            name for name in outside if name.startswith(("libLLVM", "libproto", "libfmt", "libz3", "libxml"))
        ]
