"""`ingot tir`, and the tutorial, which is written in it."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TUTORIAL = ROOT / "examples" / "tutorial"
MATMUL = TUTORIAL / "matmul.tir"
SCHEDULES = sorted(TUTORIAL.glob("*.schedule"))
PAGE = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
ONCE = ["--runs", "1", "--threads", "2"]


def sizes(option, m=20, n=70, depth=9):
    return [f"{option}=m={m}", f"{option}=n={n}", f"{option}=depth={depth}"]


@pytest.fixture
def write(tmp_path):
    def save(text, name="program.tir"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return save


@pytest.mark.parametrize("schedule", SCHEDULES, ids=lambda path: path.stem)
@pytest.mark.parametrize("option", ["--dim", "--size"])
def test_each_tutorial_schedule_is_right(ingot, schedule, option):
    output = ingot("tir", MATMUL, "--schedule", schedule, *sizes(option), *ONCE).stdout
    assert "compiled results agree with those of the unscheduled program, interpreted" in output
    assert re.search(r"# median \S+ ms, min \S+ ms, \S+ GFLOP/s \(runs: 1, threads: 2\)\n$", output)


def test_the_tutorial_shows_its_files():
    def steps(text):
        return {line for line in text.splitlines() if line and not line.startswith("#")}

    shown = steps("".join(re.findall(r"```(?:tir|schedule)\n(.*?)```", PAGE, re.DOTALL)))
    assert shown == steps("".join(path.read_text("utf-8") for path in [MATMUL, *SCHEDULES]))


@pytest.mark.parametrize("command", re.findall(r"^ingot (tir .*)$", PAGE, re.MULTILINE))
def test_the_tutorials_commands_run(ingot, command):
    ingot(*shlex.split(command.replace("$SIZES", " ".join(sizes("--dim") + ONCE))), cwd=TUTORIAL)


def test_the_output_and_the_trace_can_be_read_back(ingot, write):
    scheduled = [MATMUL, "--schedule", SCHEDULES[-1], *sizes("--dim")]
    output = ingot("tir", *scheduled, *ONCE).stdout
    program = ingot("tir", write(output), "--no-run").stdout
    assert output.startswith(program)
    trace = write(ingot("tir", *scheduled, "--print", "trace", "--no-run").stdout, "trace")
    assert ingot("tir", MATMUL, "--schedule", trace, *sizes("--dim"), "--no-run").stdout == program


def test_every_stage_prints(ingot):
    command = ["tir", MATMUL, "--schedule", SCHEDULES[0], "--no-run"]
    stages = re.split(", | and ", ingot.error(*command, "--print", "?").split("the stages are ")[1].strip())
    assert len(stages) > 10
    assert (
        ingot(*command, *(f"--print={stage}" for stage in stages[:-2])).stdout.count("func ")
        == len(stages) - 3
    )
    assert "<16 x float>" in ingot(*command, "--print", "llvm").stdout
    assert "fmla" in ingot(*command, "--print", "assembly", "--target", "aarch64").stdout


def test_a_long_program_is_checked_by_compiling_it(ingot):
    output = ingot("tir", MATMUL, "--schedule", SCHEDULES[0], *sizes("--dim", 256, 256, 256), *ONCE).stdout
    assert "unscheduled program, compiled" in output


def test_threads_are_interpreted(ingot, write):
    schedule = write('bind(i, "blockIdx.x"); bind(k, "threadIdx.x")', "gpu")
    assert (
        "lowered and interpreted results agree"
        in ingot("tir", MATMUL, "--schedule", schedule, *sizes("--dim")).stdout
    )


def test_a_wrong_intrinsic_is_caught(ingot, write):
    program = write("func f(X: f32[4], Y: f32[4]) { block Y(i in 4) { Y[i] = X[i] * 2 } }")
    schedule = """intrinsic twice {
      computes func c(a: f32[4], b: f32[4]) { block b(i in 4) { b[i] = a[i] * 2 } }
      update func u(a: f32[4], b: f32[4]) { for i in 4 { b[i] = a[i] * 3 } }
    }
    tensorize(i, twice)"""
    message = ingot.error("tir", program, "--schedule", write(schedule, "wrong"), "--print", "none")
    assert '"Y" is not what the unscheduled program gives: 4 of 4 elements differ' in message


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", [], "is empty"),
        ("func f(Y: f32[2]) {\n  Y[0] = x\n}", [], 'program.tir:2:10: there is no variable "x"'),
        ("func f() {} func g() {}", [], "with --function: it holds f, g"),
        ("func f() {} func g() {}", ["--function", "g"], '"g" writes no parameter'),
        ("func f(Y: f32[2]) { Y[0] = 1 }", ["--dim", "n=2"], 'has no size "n"'),
        ("func f(Y: f32[2]) { Y[0] = 1 }", [], "Y[1] was never written"),
        ("func f(Y: f32[1]) { Y[0] += 1 }", [], "Y[0] was never written"),
        ("func f(Y: f32[1]) { for i in 2 parallel { Y[0] = 1 } }", [], "a race on Y[0]"),
        ("func f(Y: f32[9]) { for i in 99999999 { Y[i] = 1 } }", [], "Y[i] is out of bounds"),
        ("func f(Y: f32[9]) { for i in 9999999999 { Y[i] = 1 } }", [], "try it at smaller sizes"),
        ("func f(Y: f32[1]) { Y[0] = 1 }", ["--schedule", "absent"], "absent"),
    ],
)
def test_mistakes_are_named(ingot, write, text, options, message):
    assert message in ingot.error("tir", write(text), "--print", "none", *options)
