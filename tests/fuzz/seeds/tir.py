"""Our programs as they are written, and one of them as the schedules and lowering leave it."""

import subprocess

from tests.compatibility.formats import ROOT, current_folder

SCHEDULED = [("dense", "dense", "native"), ("sums", "sums", "native"), ("dense", "dense.gpu", "cuda:sm_80")]


def seeds(ingot):
    folder = current_folder("schedule")
    files = [*ROOT.glob("examples/*/*.tir"), *ROOT.glob("tests/fuzz/seeds/*.tir"), *folder.glob("*.tir")]
    texts = [file.read_bytes() for file in files]
    texts += [b"func" + function for text in texts for function in text.split(b"\nfunc")[1:]]
    for function, schedule, target in SCHEDULED:
        command = [ingot, "tir", folder / "programs.tir", "--function", function, "--target", target]
        command += ["--schedule", folder / f"{schedule}.schedule", "--no-run", "--print"]
        texts += [subprocess.check_output([*command, stage]) for stage in ("scheduled", "lowered")]
    return texts
