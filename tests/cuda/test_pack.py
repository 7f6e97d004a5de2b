"""The pack for machines with a GPU, tried on the stand-in libraries."""

import csv
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from models.common import ROOT

pytestmark = pytest.mark.unsanitized

CASES = ["attention*f16", "conv3x3*i8", "matmul128*bf16"]


def make_pack(*arguments):
    command = [sys.executable, "-m", "tests.cuda.pack", "--small", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pack")
    result = make_pack("-o", folder / "pack.tar", *CASES)
    assert result.returncode == 0, result.stderr
    subprocess.run(["tar", "xf", "pack.tar"], cwd=folder, check=True)
    yield folder / "ingot-gpu-pack"
    shutil.rmtree(folder)


@pytest.fixture
def pack(unpacked, tmp_path):
    shutil.copytree(unpacked, copy := tmp_path / "pack", ignore=shutil.ignore_patterns("bin", "lib"))
    for name in ("bin", "lib"):
        (copy / name).symlink_to(unpacked / name)
    return copy


def check(pack, libraries, budget="570", **variables):
    """Runs the pack as a machine would that has no Python and no toolkit."""
    environment = {"PATH": os.defpath, "LD_LIBRARY_PATH": str(libraries), "PYTHON": "absent", "TRIALS": "2"}
    command = [pack / "check", pack / "results.tsv", "0", budget]
    return subprocess.run(command, env=environment | variables, capture_output=True, text=True, check=False)


def results(pack):
    lines = [line for line in (pack / "results.tsv").read_text().splitlines() if not line.startswith("#")]
    return {(row["case"].split("_")[0], row["kernels"]): row for row in csv.DictReader(lines, delimiter="\t")}


def test_it_needs_only_the_library_of_c(unpacked):
    for program in [unpacked / "measure", *unpacked.glob("bin/*"), *unpacked.glob("lib/*")]:
        environment = {"PATH": os.defpath, "LD_LIBRARY_PATH": str(unpacked / "lib")}
        needed = subprocess.run(["ldd", program], env=environment, capture_output=True, text=True, check=True)
        outside = {
            line.split()[0]
            for line in needed.stdout.splitlines()
            if "=>" in line and str(unpacked) not in line
        }
        assert outside <= {"libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1"}


def test_it_compiles_checks_times_and_tunes(pack, stand_in_folder):
    result = check(pack, stand_in_folder)
    assert result.returncode == 0, result.stdout + result.stderr
    text = (pack / "results.tsv").read_text()
    assert "This is a simulation" in text
    assert "for cuda:sm_90" in text
    rows = results(pack)
    timed = [
        ("attention", "generated"),
        ("attention", "tuned"),
        ("conv3x3", "generated"),
        ("matmul128", "cublas"),
    ]
    assert all(0 < float(rows[key]["gpu_ms"]) <= float(rows[key]["call_ms"]) for key in timed)
    assert rows["conformance", "generated"]["result"] == "right"
    assert (pack / "results.tuning.jsonl").stat().st_size > 0


def test_a_wrong_element_or_a_damaged_model_fails_it_and_the_rest_still_run(pack, stand_in_folder):
    (expected,) = pack.glob("cases/conv3x3*/expected.npy")
    sums = np.load(expected)
    sums[-1] += 1
    np.save(expected, sums)
    (model,) = pack.glob("cases/attention*/model.onnx")
    shutil.copy(expected, model)
    shutil.copy(
        *pack.glob("conformance/node/test_matmul_2d/*/output_0.pb"),
        pack / "conformance/node/test_relu/test_data_set_0",
    )
    assert check(pack, stand_in_folder).returncode == 1
    rows = results(pack)
    assert "the first run has an error of" in rows["conv3x3", "generated"]["note"]
    assert [rows[name, "generated"]["result"] for name in ("attention", "matmul128")] == ["FAILED", "right"]
    assert "test_relu" in (pack / "results.tsv").read_text()


def test_what_there_is_no_time_for_is_skipped(pack, stand_in_folder):
    assert check(pack, stand_in_folder, budget="1").returncode == 1
    assert results(pack)["conv3x3", "generated"]["note"].strip() == "it ran out of time"


def test_with_no_gpu_it_says_so_and_writes_nothing(pack, stand_in_folder):
    result = check(pack, stand_in_folder, INGOT_STAND_IN_DEVICES="0")
    assert result.returncode == 1
    assert result.stderr.startswith("error: ")
    assert not list(pack.glob("results*"))


def test_an_unknown_case_is_refused(tmp_path):
    result = make_pack("-o", tmp_path / "pack.tar.xz", "fourier")
    assert result.returncode == 1
    assert 'no case matches "fourier"; there are matmul' in result.stderr
