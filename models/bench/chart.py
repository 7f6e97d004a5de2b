"""Draws a report's speeds as bars."""

from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from models.bench.report import HEADLINE_PEERS, TITLES, Report, mean_speed_ratio, speed_ratio, thread_count
from models.bench.timing import INGOT

COLOURS = {INGOT: "#d9822b", "onnxruntime": "#51606e", "openvino": "#aab7c4"}


def draw_chart(report: Report, path: Path) -> None:
    """One panel for each thread count, with the first peer's speed as 1. MNN, which has gaps, is left out."""
    plan = replace(report.plan, peers=[peer for peer in report.plan.peers if peer in HEADLINE_PEERS])
    report = replace(report, plan=plan)
    bars = (len(report.results) + 1) * (len(plan.peers) + 1)
    figure = Figure(figsize=(1.5 + 4 * len(plan.threads), 1.3 + 0.19 * bars), layout="constrained")
    panels = figure.subplots(1, len(plan.threads), sharex=True, sharey=True, squeeze=False)[0]
    for panel, threads in zip(panels, plan.threads, strict=True):
        _draw_panel(panel, report, threads)
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.supxlabel(f"Speed relative to {TITLES[plan.peers[0]]} (longer is faster)", fontsize="medium")
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ingot"}):
        figure.savefig(path, metadata={"Date": None})


def _draw_panel(panel: Axes, report: Report, threads: int) -> None:
    def ingot_over(runtime: str) -> list[float]:
        ratios = [speed_ratio(result, threads, runtime) for result in report.results]
        return [*ratios, mean_speed_ratio(report.results, threads, runtime)]

    runtimes = [INGOT, *report.plan.peers]
    labels = [*(result.label for result in report.results), "geometric mean"]
    rows = np.arange(len(labels))
    height = 0.8 / len(runtimes)
    for index, runtime in enumerate(runtimes):
        speeds = np.divide(ingot_over(report.plan.peers[0]), ingot_over(runtime))
        bars = panel.barh(
            rows + index * height, speeds, height, label=TITLES[runtime], color=COLOURS[runtime]
        )
        if runtime != report.plan.peers[0]:
            panel.bar_label(bars, fmt="%.2f", padding=2, fontsize="x-small")
    panel.set_yticks(rows + height * (len(runtimes) - 1) / 2, labels)
    panel.set_title(thread_count(threads), fontsize="medium")
    panel.margins(x=0.1, y=0.01)
    panel.spines[["top", "right"]].set_visible(False)
