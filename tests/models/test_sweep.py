"""The operator sweep's checks and figures. Nothing here depends on how long anything takes."""

import json
import math
import time

import numpy as np
import pytest

from models.bench.measure import Plan
from models.common import ZooError
from models.sweep.catalogue import all_cases, select
from models.sweep.check import check_shapes, check_values
from models.sweep.isolation import call_in_child
from models.sweep.measure import Result, Times
from models.sweep.report import Report, summarise, to_markdown

COMMAND_WITH_TINY_CASES = """
import os, signal
from models.bench.__main__ import main
from models.common import run_main
from models.sweep import catalogue
from models.sweep.builder import on_inputs
from models.sweep.families.reductions import multinomial

catalogue.all_cases = lambda: catalogue.both_variants({
    "killed": lambda graph: os.kill(os.getpid(), signal.SIGKILL),
    "wrong": on_inputs("RandomNormalLike", ["A=64"]),  # Not marked as random, so its values are compared.
    "random": multinomial(["A=2", 50], 20),
    "add": on_inputs("Add", ["A=4", 8], [8]),
    "relu": on_inputs("Relu", ["A=16"]),
})
run_main(main)
"""


@pytest.fixture
def sweep(run_python, tmp_path):
    def run(*words):
        file = tmp_path / "report.json"
        process = run_python("-c", COMMAND_WITH_TINY_CASES, "--suite=sweep", f"--json={file}", *words)
        assert file.exists(), process.stderr
        return process, json.loads(file.read_text())

    return run


def test_two_cases_are_timed_on_each_thread_count(sweep, tmp_path):
    process, report = sweep(
        "add", "relu/s", "--threads=1,2", "--seconds=0.001", f"--markdown={tmp_path}/a.md"
    )
    assert process.returncode == 0, process.stderr
    assert (tmp_path / "a.md").read_text() == process.stdout
    for threads in (1, 2):
        times = {
            row["label"]: Times(**row["times"]) for row in report["results"] if row["threads"] == threads
        }
        assert list(times) == ["add/s", "add/d", "relu/s"]
        summary = report["summaries"][str(threads)]
        assert summary["speed"] ** 3 == pytest.approx(math.prod(each.speed for each in times.values()))
        assert summary["symbolic_over_static"] == pytest.approx(
            times["add/d"].ingot_ms / times["add/s"].ingot_ms
        )


def test_a_wrong_result_or_a_crash_costs_one_row_and_fails_the_command(sweep):
    process, report = sweep("killed/s", "wrong/s", "random/s", "--check")
    assert process.returncode == 1
    assert process.stderr.endswith("error: 2 of 3 cases failed\n")
    assert "- killed/s, 1 thread: the process ended with SIGKILL" in process.stdout
    assert "- wrong/s, 1 thread: wrong result: output 0 differs" in process.stdout
    assert [(row["label"], row["error"], row["times"]) for row in report["results"]] == [
        ("random/s", None, None)
    ]


def test_a_hang_is_ended():
    with pytest.raises(ZooError, match="no answer within"):
        call_in_child(lambda: time.sleep(600), 0.01)


def test_the_report_starts_with_the_worst_and_sums_up():
    times = {"a/s": Times(1, 8), "a/d": Times(4, 2), "b/s": Times(3, 2), "c/s": Times(1, 3)}
    results = [Result(label, label[0], label[-1] == "d", 1, 0.25, 0, each) for label, each in times.items()]
    markdown = to_markdown(Report(Plan([1], [], 1, 1), "Some CPU", "1.0", results, [], summarise(results)))
    rows = [line.replace("|", "").split() for line in markdown.splitlines() if "x |" in line]
    assert [row[0] for row in rows] == ["a/d", "b/s", "c/s", "a/s"]
    assert rows[0] == ["a/d", "4.000", "2.000", "0.50x", "0.25", "0e+00"]
    assert (
        "- Speed, geometric mean: all 1.68x, static 2.52x, symbolic 0.50x\n"
        "- Worst: a/d, 0.50x\n"
        "- Over 1.5 times ONNX Runtime's time: 1 of 4\n"
        "- Ingot's symbolic time over its static time, geometric mean: 4.00\n"
    ) in markdown


@pytest.mark.parametrize(
    ("actual", "expected"),
    [([1.0, 1.01], [1.0, 1.0]), ([math.nan], [1.0]), ([100001], [100000]), ([1], [1.0])],
)
def test_one_wrong_element_or_type_is_a_wrong_result(actual, expected):
    def check(*outputs):
        check_shapes(*outputs)
        check_values(*outputs)

    with pytest.raises(ZooError, match="wrong result"):
        check([np.array(actual)], [np.array(expected)])


def test_labels_are_unique_and_a_pattern_must_match_one():
    cases = all_cases()
    assert len({case.label for case in cases}) == len(cases)
    assert [case.label for case in select(cases, ["^cos/"])] == ["cos/s", "cos/d"]
    for pattern, message in [("abacus", "no case matches"), ("(", "not a regular expression")]:
        with pytest.raises(ZooError, match=message):
            select(cases, ["cos", pattern])
