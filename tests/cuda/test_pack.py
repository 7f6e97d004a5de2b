"""The pack for machines with a GPU, tried on the stand-in libraries."""

import csv
import os
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pytest

from models.common import ROOT

pytestmark = pytest.mark.unsanitized

CASES = ["attention*f16", "conv3x3*i8", "matmul128*bf16"]


def make_pack(*arguments):
    command = [sys.executable, "-m", "tests.cuda.pack", "--small", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("pack") / "pack.tar.xz"
    result = make_pack("-o", path, *CASES)
    assert result.returncode == 0, result.stderr
    return path


@pytest.fixture
def pack(archive, tmp_path):
    subprocess.run(["tar", "xf", archive], cwd=tmp_path, check=True)
    return tmp_path / "ingot-gpu-pack"


def check(pack, libraries, **variables):
    """Runs the pack as a machine would that has no Python."""
    environment = {"PATH": os.defpath, "LD_LIBRARY_PATH": str(libraries), "PYTHON": "absent", **variables}
    command = [pack / "check", pack / "results.tsv", "0"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def results(pack):
    lines = [line for line in (pack / "results.tsv").read_text().splitlines() if not line.startswith("#")]
    return {(row["case"].split("_")[0], row["kernels"]): row for row in csv.DictReader(lines, delimiter="\t")}


def test_it_holds_no_library_and_needs_only_that_of_c(archive, pack):
    with tarfile.open(archive) as tar:
        assert not [name for name in tar.getnames() if ".so" in name]
    needed = subprocess.run(["ldd", pack / "measure"], capture_output=True, text=True, check=True).stdout
    assert {line.split()[0] for line in needed.splitlines() if "=>" in line} <= {"libc.so.6", "libm.so.6"}


def test_it_checks_and_times_every_artifact(pack, stand_in_folder):
    result = check(pack, stand_in_folder)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "4 right, 0 failed, 0 skipped" in result.stdout
    assert "This is a simulation" in (pack / "results.tsv").read_text()
    assert ("matmul128", "cublas") in results(pack)
    assert all(0 < float(row["gpu_ms"]) <= float(row["call_ms"]) for row in results(pack).values())


def test_one_wrong_element_or_a_damaged_artifact_fails_it_and_the_rest_still_run(pack, stand_in_folder):
    (expected,) = pack.glob("cases/conv3x3*/expected.npy")
    sums = np.load(expected)
    sums[-1] += 1
    np.save(expected, sums)
    (artifact,) = pack.glob("cases/attention*/generated.ingot")
    shutil.copy(expected, artifact)
    result = check(pack, stand_in_folder)
    assert result.returncode == 1
    assert "2 right, 2 failed" in result.stdout
    assert "the first run has an error of" in results(pack)["conv3x3", "generated"]["note"]


def test_with_no_gpu_it_says_so_and_writes_nothing(pack, stand_in_folder):
    result = check(pack, stand_in_folder, INGOT_STAND_IN_DEVICES="0")
    assert result.returncode == 1
    assert result.stderr.startswith("error: ")
    assert not list(pack.glob("results*"))


def test_an_unknown_case_is_refused(tmp_path):
    result = make_pack("-o", tmp_path / "pack.tar.xz", "fourier")
    assert result.returncode == 1
    assert 'no case matches "fourier"; there are matmul' in result.stderr
