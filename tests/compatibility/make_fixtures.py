"""Makes a format's fixtures for its present version, from the sources in that version's folder.

The fixtures of a version that has been released must never be made again.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

from tests.compatibility.formats import TUNED_FOR, current_folder, save_model
from tests.conftest import Program

ingot = Program("ingot")


def make_artifacts(folder, scratch):
    os.environ["INGOT_PTXAS"] = ""  # A cubin suits one generation of GPUs, and PTX all.
    model = save_model(folder / "model.txt", scratch)
    for name, target in {"x86_64": "x86-64-v2", "aarch64": "aarch64", "cuda": "cuda:sm_80"}.items():
        ingot("compile", model, "-o", folder / f"{name}.ingot", "--target", target)
    decoder = save_model(folder / "decoder.txt", scratch)
    ingot("compile", decoder, "-o", folder / "decoder.ingot", "--target", "x86-64-v2,aarch64")


def make_database(folder, scratch):
    """The trials are real. A tuner seldom gives a failure or a winner here, so those are made from them."""
    model, measured = save_model(folder / "model.txt", scratch), scratch / "tuning.jsonl"
    ingot("tune", model, "--db", measured, *TUNED_FOR, "--trials", 4, "--size", "rows=8,64")
    records = map(json.loads, measured.read_text().splitlines())
    *others, failure, winner = [record for record in records if record["stage"] == "trial"]
    failure["failure"] = "it ran out of time"
    timings = [{**timing, "ms": 1.0, "default_ms": 2.0} for timing in winner["timings"]]
    checks = [
        {**winner, "stage": stage, "time": winner["time"] + delay, "timings": timings}
        for delay, stage in enumerate(["repeat", "model"], 1)
    ]
    lines = [json.dumps(record, separators=(",", ":")) for record in [*others, failure, winner, *checks]]
    (folder / "tuning.jsonl").write_text("\n".join(lines) + "\n")

    options = ["--db", folder / "tuning.jsonl", *TUNED_FOR, "--dump-ir", scratch]
    assert "1 of 1 kernels used a record" in ingot("compile", model, "-o", scratch / "out", *options).stderr
    (kernel,) = [file for file in scratch.glob("*.tir") if len(file.suffixes) == 1]
    (folder / "kernel.tir").write_text(kernel.read_text())


def make_schedules(folder, scratch):
    """People also keep what Ingot prints."""
    for name in ("dense", "sums"):
        command = ["tir", folder / "programs.tir", "--function", name, "--no-run"]
        command += ["--schedule", folder / f"{name}.schedule", "--print"]
        (folder / f"{name}.trace").write_text(ingot(*command, "trace").stdout)
        (folder / f"{name}.scheduled.tir").write_text(ingot(*command, "scheduled").stdout)


def main():
    makers = {"artifact": make_artifacts, "database": make_database, "schedule": make_schedules}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="+", choices=makers)
    for name in parser.parse_args().formats:
        with tempfile.TemporaryDirectory() as scratch:
            makers[name](current_folder(name), Path(scratch))


if __name__ == "__main__":
    main()
