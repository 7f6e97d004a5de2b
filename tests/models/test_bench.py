"""The benchmark's arithmetic, order of turns and reports. Nothing here depends on how long anything takes."""

import json
import sys
import xml.etree.ElementTree as ElementTree
from dataclasses import replace
from importlib.util import find_spec

import pytest

from models.bench.__main__ import parse_arguments, write_report
from models.bench.machine import Machine, describe_machine
from models.bench.measure import Plan, Result
from models.bench.mnn import MnnError, checked_timer
from models.bench.report import Report, to_markdown
from models.bench.timing import Timing, peer_timer, run_with_peak_memory, time_in_turn
from models.common import ZooError
from models.inputs import make_inputs, save_inputs
from models.reference import run_reference


def result(label, ingot_ms, peer_ms, **other_peers_ms):
    timings = {
        "ingot": Timing(ingot_ms, 3, 40, [ingot_ms]),
        "onnxruntime": Timing(peer_ms, 50, 90, [peer_ms]),
        **{peer: Timing(time, 7, 8, [time]) for peer, time in other_peers_ms.items()},
    }
    return Result(label, label, relative_error=2e-7, flops=10**9, compile_seconds=4, timings={2: timings})


REPORT = Report(
    Plan(threads=[2], peers=["onnxruntime"], rounds=1, seconds=1),
    Machine("Some CPU", 100, {"onnxruntime": "1.0"}),
    [result("fast", 10, 80), result("slow", 20, 10)],
    {"broken": "output 0\ndiffers"},
)


def test_the_report_has_ratios_means_and_shares_of_peak():
    markdown = to_markdown(REPORT)
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in markdown.splitlines()]
    assert ["fast", "10.00", "50%", "80.00", "8.00x"] in rows
    assert ["slow", "20.00", "25%", "10.00", "0.50x"] in rows
    assert ["geometric mean", "", "", "", "2.00x"] in rows
    assert ["fast", "2.0e-07", "1.00", "4.0", "3.0", "50.0", "40", "90"] in rows
    assert "- broken: output 0 differs\n" in markdown


def test_mnn_has_a_column_with_gaps_and_no_part_in_the_headline(tmp_path):
    results = [result("a", 10, 80, openvino=40, mnn=5), result("b", 10, 10, openvino=30)]
    plan = replace(REPORT.plan, peers=["onnxruntime", "openvino", "mnn"])
    report = replace(REPORT, plan=plan, results=results)
    write_report(report, parse_arguments([f"--chart={tmp_path}/a.svg"]))
    markdown = to_markdown(report)
    rows = [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in markdown.splitlines() if "x |" in line
    ]
    assert [row[-2:] for row in rows] == [["5.00", "0.50x"], ["", ""], ["1 of 2", "0.50x"]]
    assert "the faster of ONNX Runtime and OpenVINO, geometric mean: 2.00x" in markdown


def test_a_model_counts_once_in_the_compile_times():
    times = [("a", 1), ("b", 2), ("c", 9), ("c", 9)]
    results = [replace(result(model, 1, 1), compile_seconds=seconds) for model, seconds in times]
    assert "median 2.00 s, worst 9.00 s (c)" in to_markdown(replace(REPORT, results=results))


def test_the_report_is_written_in_three_forms(tmp_path, capsys):
    files = {"--json": tmp_path / "a.json", "--markdown": tmp_path / "a.md", "--chart": tmp_path / "a.svg"}
    write_report(REPORT, parse_arguments([f"{option}={file}" for option, file in files.items()]))
    assert files["--markdown"].read_text() == capsys.readouterr().out == to_markdown(REPORT)
    assert json.loads(files["--json"].read_text())["results"][0]["timings"]["2"]["ingot"]["median_ms"] == 10
    texts = set(ElementTree.parse(files["--chart"]).getroot().itertext())
    assert texts >= {"fast", "8.00", "slow", "0.50", "geometric mean", "2.00", "2 threads"}


def test_runtimes_take_turns_and_rounds_give_a_median():
    turns = []

    def timer(name, times):
        def time_once(threads, seconds):
            turns.append((name, threads, seconds))
            time = times.pop(0)
            return Timing(time, load_ms=10 * time, peak_mib=100 * time, rounds_ms=[time])

        return time_once

    timings = time_in_turn({"a": timer("a", [2, 9, 1]), "b": timer("b", [5, 5, 5])}, 4, rounds=3, seconds=0.5)
    assert turns == [(name, 4, 0.5) for name in "abbaab"]
    assert timings["a"] == Timing(median_ms=2, load_ms=20, peak_mib=900, rounds_ms=[2, 9, 1])


@pytest.mark.unsanitized
def test_peak_memory_is_that_of_the_child_alone():
    _ballast = b"x" * (300 << 20)
    output, peak = run_with_peak_memory([sys.executable, "-c", "print(len(b'x' * (100 << 20)) >> 20)"])
    assert output == "100\n"
    assert 100 < peak < 150


def test_a_program_that_fails_passes_on_its_message():
    with pytest.raises(ZooError, match="ended with status 1:\nno luck"):
        run_with_peak_memory([sys.executable, "-c", "raise SystemExit('no luck')"])


def test_a_peer_runs_in_its_own_process(encoder_file, tmp_path):
    files = save_inputs(make_inputs(encoder_file, {"batch": 1, "sequence": 5}), tmp_path)
    timing = peer_timer("onnxruntime", encoder_file, files)(1, 0.01)
    assert min(timing.median_ms, timing.load_ms, timing.peak_mib) > 0


@pytest.mark.unsanitized
def test_the_fma_loop_builds_and_runs():
    assert describe_machine([]).peak_gflops_per_core > 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--threads 1,0", '"0" is not a whole number above 0'),
        ("--rounds many", '"many" is not a whole number above 0'),
        ("--seconds nan", '"nan" is not a time above 0'),
        ("--peers abacus", "choose from onnxruntime, openvino"),
        ("--peers none --chart a.svg", "--chart needs the timings of a peer"),
        ("--suite sweep,benchmark", "the sweep runs alone"),
        ("--chart a.txt", "--chart writes a .svg or .png file"),
    ],
)
def test_bad_usage(words, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse_arguments(words.split())
    assert message in capsys.readouterr().err


@pytest.mark.skipif(not find_spec("MNN"), reason="`./dev bench` installs MNN")
@pytest.mark.unsanitized
def test_mnn_is_timed_only_where_it_converts_a_model_and_gets_it_right(encoder_file, tmp_path):
    inputs = make_inputs(encoder_file, {"batch": 2, "sequence": 5})
    files = save_inputs(inputs, tmp_path)
    expected = run_reference(encoder_file, inputs).outputs
    assert checked_timer(encoder_file, tmp_path, files, expected, 1e-3)(1, 0.01).median_ms > 0
    with pytest.raises(MnnError, match="output 0 differs"):
        checked_timer(encoder_file, tmp_path, files, [-output for output in expected], 1e-3)
    (broken := tmp_path / "broken.onnx").write_text("not a model")
    with pytest.raises(MnnError):
        checked_timer(broken, tmp_path, files, expected, 1e-3)


COUNT_MNN_WORKERS = """
import os, sys
from models.bench.peers import PEERS
load = PEERS["mnn"]()
before = len(os.listdir("/proc/self/task"))
infer = load(sys.argv[1], int(sys.argv[2]))
print("workers:", len(os.listdir("/proc/self/task")) - before)
"""


@pytest.mark.skipif(not find_spec("MNN"), reason="`./dev bench` installs MNN")
@pytest.mark.unsanitized
def test_mnn_keeps_to_the_thread_count(encoder_file, tmp_path, run_python):
    converted = tmp_path / "encoder.mnn"
    run_python("-m", "models.bench.mnn", encoder_file, converted)
    for threads in (1, 2):
        process = run_python("-c", COUNT_MNN_WORKERS, converted, str(threads))
        assert f"workers: {threads - 1}\n" in process.stdout, process.stderr
