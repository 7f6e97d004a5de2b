"""Tuning databases that earlier releases wrote are still read whole."""

import json

import numpy as np
import pytest

import ingot as package
from tests.compatibility.formats import TUNED_FOR, folders, save_model
from tests.compatibility.reader import xxh3

pytestmark = pytest.mark.parametrize("folder", folders("database"), ids=lambda folder: folder.name)


def records_in(folder):
    """The last is the winner."""
    return [json.loads(line) for line in (folder / "tuning.jsonl").read_text().splitlines()]


def test_every_record_is_read(folder, ingot):
    result = ingot("inspect", folder / "tuning.jsonl", "--json")
    assert not result.stderr
    (summary,), records = json.loads(result.stdout)["kernels"], records_in(folder)
    assert summary["trials"] == sum(record["stage"] == "trial" for record in records)
    assert summary["failures"] == sum("failure" in record for record in records) > 0
    assert summary["gain"] == pytest.approx(2)
    for field in ("kernel", "name", "target", "threads", "knobs"):
        assert summary[field] == records[-1][field]


def test_the_winner_still_serves_the_kernel_that_it_was_found_for(folder, ingot, tmp_path):
    program, winner = package.tir.read(folder / "kernel.tir"), records_in(folder)[-1]
    text = str(program).replace(program.name, "kernel", 1)
    assert f"{xxh3(text.encode()):016x}" == winner["program"]
    (tmp_path / "trace").write_text(winner["trace"])
    options = ["--schedule", tmp_path / "trace", "--print", "none", "--runs", 1, "--threads", 1]
    sizes = [word for size in program.sizes for word in ("--size", f"{size}=9")]
    assert "results agree" in ingot("tir", folder / "kernel.tir", *options, *sizes).stdout


def test_the_model_compiles_with_it_whatever_its_kernels_are_now(folder, ingot, run_on, tmp_path):
    model, artifact = save_model(folder / "model.txt", tmp_path), tmp_path / "tuned.ingot"
    message = ingot("compile", model, "-o", artifact, "--db", folder / "tuning.jsonl", *TUNED_FOR).stderr
    assert "is skipped" not in message
    generator = np.random.default_rng(0)
    x, w = (generator.standard_normal(shape, np.float32) for shape in [(37, 24), (24, 32)])
    _, (y,) = run_on("x86_64", artifact, {"x": x, "w": w})
    np.testing.assert_allclose(y, np.maximum(x @ w, 0), atol=1e-4)
