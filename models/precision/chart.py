"""Draws speed against error."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from models.bench.chart import COLOURS
from models.bench.report import TITLES
from models.bench.timing import INGOT


@dataclass(frozen=True)
class Point:
    title: str
    runtime: str
    mean_error: float
    largest_error: float
    ms: float


def draw_chart(points: Mapping[str, Sequence[Point]], path: Path) -> None:
    """A panel for each model. Its first point is float32, which sets the speed of 1."""
    figure = Figure(figsize=(0.6 + 2.7 * len(points), 3.4), layout="constrained")
    panels = figure.subplots(1, len(points), sharex=True, sharey=True, squeeze=False)[0]
    for panel, (model, (float32, *others)) in zip(panels, points.items(), strict=True):
        for runtime, colour in COLOURS.items():
            own = [point for point in others if point.runtime == runtime]
            errors, speeds = [point.largest_error for point in own], [float32.ms / point.ms for point in own]
            panel.semilogx(
                errors, speeds, "o-" if runtime == INGOT else "s", color=colour, label=TITLES[runtime]
            )
            for point, place in zip(own, zip(errors, speeds, strict=True), strict=True):
                if runtime == INGOT:
                    offset = {"xytext": (-3, 5), "textcoords": "offset points"}
                    panel.annotate(point.title.split()[-1], place, ha="right", fontsize="x-small", **offset)
        panel.axhline(1, color="#cccccc", linewidth=1, zorder=0)
        panel.set_title(model, fontsize="medium")
        panel.margins(0.15)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Speed, if Ingot's float32 is 1")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.supxlabel("Largest relative L2 error on unseen inputs", fontsize="medium")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ingot"}):
        figure.savefig(path, metadata={"Date": None})
