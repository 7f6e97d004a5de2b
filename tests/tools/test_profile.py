"""`ingot profile` in each of its formats. Nothing here depends on how long anything takes."""

import csv
import html
import itertools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.frontend.text_models import parse

# What a page, a spreadsheet, a terminal or Graphviz would act on.
HOSTILE = '=1+1</script><img src=x onerror="document.title=1"><!--\\"{{data}}&amp;\x1b[2J'
ROWS = 48
STEPS = 3


@pytest.fixture(scope="module")
def network(ingot, tmp_path_factory):
    model = parse(
        f"""(int64[N] ids) => (y) <int64 steps = {{{STEPS}}}> {{
          a = Gather(table, ids)
          b = Softmax(a)
          c = MatMul(b, wide)
          d = Relu(c)
          y = Loop(steps, , d) <body = body (int64 i, bool go, float[N, 128] old) => (go, new) {{
            new = LogSoftmax(old)
          }}>
        }}"""
    )
    names = ["/net/input/Gather", HOSTILE, "/net/dense/MatMul", "/net/dense/Relu", "/net/Loop"]
    for node, name in zip(model.graph.node, names, strict=True):
        node.name = name
    generator = np.random.default_rng(0)
    for name, shape in {"table": (1000, 64), "wide": (64, 128)}.items():
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(generator.random(shape, np.float32), name)
        )
    path = tmp_path_factory.mktemp("profile") / "net.ingot"
    onnx.save(model, path.with_suffix(".onnx"))
    ingot("compile", path.with_suffix(".onnx"), "-o", path)
    return path


@pytest.fixture(scope="module")
def saved(ingot, network):
    path = network.with_suffix(".json")
    path.write_text(
        ingot("profile", network, "--dim", f"N={ROWS}", "--runs", 3, "--threads", 2, "--json").stdout
    )
    return path


@pytest.fixture
def report(saved):
    return json.loads(saved.read_text())


@pytest.fixture
def earlier(report, tmp_path):
    """The same profile, had the product taken 5 ms longer on one thread."""
    before = json.loads(json.dumps(report))
    next(kernel for kernel in before["kernels"] if kernel["op_type"] == "MatMul")["total_ms"] += 5
    before.update(total_ms=before["total_ms"] + 5, threads=1)
    (tmp_path / "before.json").write_text(json.dumps(before))
    return tmp_path / "before.json"


def test_work_is_counted_at_the_sizes_of_the_run(report):
    kernels = {kernel["op_type"]: kernel for kernel in report["kernels"]}
    product = kernels["MatMul"]
    assert product["onnx_nodes"] == ["/net/dense/MatMul", "/net/dense/Relu"]
    assert product["shapes"].endswith(f"-> f32[{ROWS}, 128]")
    assert product["operations"] == ROWS * 128 * (2 * 64 + 1)
    assert product["bytes"] == 4 * (ROWS * 64 + 64 * 128 + ROWS * 128)
    assert product["gflops"] == pytest.approx(product["operations"] / product["total_ms"] / 1e6)
    assert product["of_roofline"] >= product["gflops"] / report["roofline"]["gflops"] * 0.999
    assert product["p10_ms"] <= product["total_ms"] <= product["p90_ms"]
    assert (product["calls"], product["scheduled_by"]) == (1, "rule")
    assert kernels["LogSoftmax"]["calls"] == STEPS
    assert kernels["LogSoftmax"]["bytes"] == STEPS * 2 * 4 * ROWS * 128
    # Only the rows that are looked up count, not the whole table.
    assert (
        sum(kernel["bytes"] for kernel in report["kernels"] if "/net/input/Gather" in kernel["onnx_nodes"])
        < 4 * 1000 * 64
    )


def test_memory_stands_apart(report):
    memory = report["memory"]
    assert memory["weight_bytes"] == 4 * (1000 * 64 + 64 * 128)
    assert (memory["input_bytes"], memory["output_bytes"]) == (8 * ROWS, 4 * ROWS * 128)
    (event,) = [e for e in report["timeline"] if report["kernels"][e["kernel"]]["op_type"] == "MatMul"]
    assert event["live_bytes"] == 4 * ROWS * (64 + 128) <= memory["working_bytes"]


def test_a_saved_profile_reads_back(ingot, saved, report, tmp_path):
    (tmp_path / "edited.json").write_text("\n" + saved.read_text(), "utf-8-sig", newline="\r\n")
    again = json.loads(ingot("profile", tmp_path / "edited.json", "--json").stdout)
    for profile in (report, again):
        for row in profile["kernels"] + profile["operators"] + profile["scopes"]:
            row["of_roofline"] = round(row["of_roofline"], 9)
    assert again == report


@pytest.mark.parametrize("width", [50, 80, 100, 150])
def test_the_table_fits_the_terminal(ingot, saved, width):
    table = ingot("profile", saved, env={**os.environ, "COLUMNS": str(width)}).stdout
    assert max(map(len, table.splitlines())) <= width
    assert "MatMul" in table
    assert "\x1b" not in table
    assert ("GFLOP/s" in table.splitlines()[0]) == (width >= 80)


def test_the_csv_has_no_formula(ingot, saved, report, tmp_path):
    ingot("profile", saved, "--csv", tmp_path / "p.csv")
    rows = list(csv.DictReader((tmp_path / "p.csv").read_text().splitlines()))
    assert [row["name"] for row in rows] == [kernel["name"] for kernel in report["kernels"]]
    assert any(row["onnx_nodes"].startswith("'" + HOSTILE) for row in rows)
    ingot("profile", saved, "--csv", tmp_path / "p.csv", "--group", "scope", "--depth", 2)
    scopes = [row["scope"] for row in csv.DictReader((tmp_path / "p.csv").read_text().splitlines())]
    assert "/net/dense" in scopes
    assert not any(scope.startswith("=") for scope in scopes)


def test_the_graph_keeps_names_as_text(ingot, network):
    strings = re.findall(r'label="((?:[^"\\]|\\.)*)"[],]', ingot("inspect", network, "--graph").stdout)
    lines = [re.sub(r"\\(.)", r"\1", line) for string in strings for line in string.split("\\n")]
    assert HOSTILE.replace("&", "&amp;").replace("\x1b", "?") in lines


def test_the_trace_has_a_named_track_for_each_thread(ingot, saved, report, tmp_path):
    ingot("profile", saved, "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {event["ph"] for event in events} == {"M", "X", "C"}
    slices = sorted((e["tid"], e["ts"], e["dur"]) for e in events if e["ph"] == "X")
    assert {e["tid"] for e in events if e["name"] == "thread_name"} == {track for track, _, _ in slices}
    assert len(slices) == sum(len(event["threads"]) for event in report["timeline"]) >= report["launches"]
    # The format allows no overlap on a track.
    for (track, start, length), (next_track, next_start, _) in itertools.pairwise(slices):
        assert track != next_track or start + length <= next_start
    last = report["timeline"][-1]
    assert last["start_ms"] <= max(start for _, start, _ in slices) / 1000 <= last["start_ms"] + last["ms"]
    assert HOSTILE in {event["name"] for event in events}


def test_two_profiles_are_compared(ingot, saved, earlier):
    comparison = json.loads(ingot("profile", saved, "--compare", earlier, "--json").stdout)
    changes = [(group["name"], round(group["change_ms"], 6)) for group in comparison["groups"]]
    assert changes[0] == ("/net/dense/MatMul", -5)
    assert {change for _, change in changes[1:]} == {0}
    table = ingot("profile", saved, "--compare", earlier, "--group", "operator").stdout
    assert re.search(r"-5\.0+ +[\d.]+x  MatMul\n", table)
    assert "threads: 1 before, 2 after" in table


def test_bad_files_are_refused(ingot, network, saved, report, tmp_path):
    newer = json.dumps(report | {"format_version": 2})
    nested = f'{{"a": {"[" * 200_000}{"]" * 200_000}, "b": 1}}'
    report["timeline"][0]["kernel"] = 99
    for text in ["{", '{"total_ms": "long"}', json.dumps(report), newer, nested]:
        (tmp_path / "bad.json").write_text(text)
        assert 'bad.json": it is not a profile' in ingot.error(
            "profile", network, "--compare", tmp_path / "bad.json"
        )
    assert "would replace the model" in ingot.error("profile", network, "--html", network)
    assert "would replace the earlier" in ingot.error("profile", network, "--compare", saved, "--csv", saved)
    assert "absent" in ingot.error("profile", network, "--trace", tmp_path / "absent/trace.json")


def test_kernels_can_be_kept_in_a_file_for_perf(ingot, network, report, tmp_path):
    options = ["bench", network, "--runs", 1, "--dim", "N=1"]
    for _ in range(2):
        ingot(*options, env={**os.environ, "INGOT_KERNEL_DIR": str(tmp_path)})
    (library,) = tmp_path.iterdir()
    symbols = subprocess.check_output(["nm", "--print-size", library], text=True)
    assert set(re.findall(r"^\w+ \w+ T (\S+)", symbols, re.MULTILINE)) >= {
        k["name"] for k in report["kernels"]
    }
    assert "INGOT_KERNEL_DIR" in ingot.error(*options, env={**os.environ, "INGOT_KERNEL_DIR": str(library)})


def use_in_chromium(page):
    """Lets use_page.js act on a page as a user would, and returns what it saw."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("Chromium is not installed")
    script = Path(__file__).with_name("use_page.js").read_text()
    page.write_text(page.read_text().replace("<head>", f"<head><script>{script}</script>", 1))
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--window-size=1280,900",
    ]
    options += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [browser, *options, f"--user-data-dir={page.parent}/browser", "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search(r'<pre id="seen">(.*?)</pre>', dom, re.DOTALL)[1]))


@pytest.mark.unsanitized
def test_the_page_works_in_a_browser(ingot, saved, report, earlier, tmp_path):
    ingot("profile", saved, "--compare", earlier, "--html", tmp_path / "page.html")
    assert not re.search(r"https?:|<link|url\(", (tmp_path / "page.html").read_text())
    seen = use_in_chromium(tmp_path / "page.html")
    nodes = [kernel["onnx_nodes"][0] for kernel in report["kernels"]]

    assert seen["errors"] == []
    assert (seen["title"], seen["images"]) == ("net.json: Ingot profile", 0)
    assert seen["most_improved"] == "/net/dense/MatMul"
    assert seen["slowest_first"] == nodes
    assert HOSTILE in nodes
    assert seen["most_calls_first"][0] == seen["fewest_calls_first"][-1] == "new"
    assert seen["filtered"] == ["/net/dense/MatMul"]
    assert seen["by_operator"] == [group["op_type"] for group in report["operators"]]
    assert seen["points"] == sum(kernel["operations"] > 0 for kernel in report["kernels"])
    assert seen["slices"] > 0
    assert seen["memory_height"] == 70
    assert seen["tooltip"].startswith(nodes[seen["picked"]] + "\n")
    assert seen["undimmed"] == [seen["picked"]]
    assert seen["details"].startswith(report["kernels"][seen["picked"]]["name"])
    assert seen["axes"][0] == seen["axes"][2] != seen["axes"][1]
    assert seen["backgrounds"][0] != seen["backgrounds"][1]
