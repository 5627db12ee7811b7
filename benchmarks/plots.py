"""Draws PNG plots and writes the Markdown table from saved results. It needs no GPU."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, PercentFormatter

from . import report
from .workload import COMPILED, CUPY, JAX, LIBRARIES, OURS, TORCH

# Okabe and Ito's colours, which stay apart under colour blindness.
_STYLES = {
    OURS: {"label": "cupyops", "color": "#0072b2", "marker": "o", "zorder": 4},
    CUPY: {"label": "CuPy", "color": "#009e73", "marker": "s", "zorder": 3},
    TORCH: {"label": "PyTorch", "color": "#d55e00", "marker": "^", "zorder": 3},
    COMPILED: {"label": "torch.compile", "color": "#e69f00", "marker": "D", "zorder": 3},
    JAX: {"label": "JAX", "color": "#cc79a7", "marker": "v", "zorder": 3},
}
_SIDE_COLOURS = {report.INSTALLED: "#0072b2", report.FUSED: "#e69f00"}
_PROGRAM_SETS = {  # by the name of the saved results
    "programs": "Programs that index",
    "programs-numerical": "Numerical programs",
    "libraries": "Other people's libraries",
}
_ROOF = {"label": "roof (a plain copy)", "color": "0.35", "linestyle": "--", "linewidth": 1}
_PANELS_ACROSS = 3
_DPI = 130


def _share(row: report.Row, library: str, machine: dict[str, Any]) -> float:
    """Of the roof. NaN leaves a gap for a missing result, or for a wrong one of ours."""
    time = report.time_of(row, library)
    if not time or (library == OURS and report.failure(row["results"][OURS])):
        return float("nan")
    return report.roof(row, machine) / time


def _ran(rows: Sequence[report.Row]) -> list[str]:
    return [each for each in LIBRARIES if any(report.time_of(row, each) for row in rows)]


def _tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)


def _legend(figure: Figure) -> None:
    handles = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    figure.legend(handles=handles.values(), loc="outside lower center", ncols=6, frameon=False)


def _binary(value: float, _: object) -> str:
    for suffix, unit in (("G", 2**30), ("M", 2**20), ("K", 2**10)):
        if value >= unit:
            return f"{value / unit:g}{suffix}"
    return f"{value:g}"


def programs(saved: dict[str, Any], title: str) -> Figure:
    rows = [row for row in saved["rows"] if not row["failure"]]
    rows.sort(key=lambda row: report.program_speedup(row) or 0, reverse=True)
    names = [row["name"] for row in rows]
    sides = report.sides_of(names)[1:]
    figure = Figure((8, 1.2 + 0.26 * len(rows) * len(sides)), layout="constrained")
    axes, height = figure.subplots(), 0.8 / len(sides)
    for number, side in enumerate(sides):
        ratios = [report.program_speedup(row, side) or 1 for row in rows]
        places = [i + (number - (len(sides) - 1) / 2) * height for i in range(len(rows))]
        style = {"color": _SIDE_COLOURS[side], "label": side}
        bars = axes.barh(places, [ratio - 1 for ratio in ratios], height, left=1, **style)
        axes.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios], padding=3)
    axes.set_yticks(range(len(rows)), names)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(FuncFormatter(_binary))
    axes.set(xlabel="speed, as a multiple of CuPy's")
    axes.margins(x=0.08)
    axes.invert_yaxis()
    axes.legend(loc="lower right", frameon=False)
    figure.suptitle(f"{title} on an {saved['machine']['gpu']}")
    _tidy(axes)
    return figure


def kernels(group: str, rows: Sequence[report.Row], machine: dict[str, Any]) -> Figure:
    figure = Figure((9, 1.5 + 0.17 * len(rows)), layout="constrained")
    axes, places = figure.subplots(), range(len(rows))
    for library in _ran(rows):
        shares = [_share(row, library, machine) for row in rows]
        size = 6 if library == OURS else 4
        axes.plot(shares, places, linestyle="", markersize=size, clip_on=False, **_STYLES[library])
    axes.axvline(1, **_ROOF)
    axes.set_yticks(places, [row["name"] for row in rows], fontsize=7.5)
    axes.set(xlim=(0, None), ylim=(len(rows), -1), xlabel="share of the roof (right is faster)")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    means = [
        f"{mean[0]:.1f} times {label}"
        for label, peers in (("the fastest peer", LIBRARIES[1:]), ("CuPy", [CUPY]))
        if (mean := report.mean_speedup(rows, peers))
    ]
    subtitle = f"\nGeometric mean speed: {', '.join(means)}" if means else ""
    figure.suptitle(f"{group} on an {machine['gpu']}{subtitle}")
    _tidy(axes)
    _legend(figure)
    return figure


def sweep(name: str, series: Sequence[dict[str, Any]], machine: dict[str, Any]) -> Figure:
    """A panel for each dtype and layout."""
    across = min(len(series), _PANELS_ACROSS)
    down = -(-len(series) // across)
    figure = Figure((max(4 * across, 7), 0.8 + 2.8 * down), layout="constrained")
    for number, each in enumerate(series):
        first = figure.axes[0] if number else None
        axes = figure.add_subplot(down, across, number + 1, sharey=first)
        points = each["points"]
        for library in _ran(points):
            shares = [_share(point, library, machine) for point in points]
            sizes = [point["x"] for point in points]
            axes.plot(sizes, shares, markersize=3, linewidth=1.2, **_STYLES[library])
        axes.axhline(1, **_ROOF)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(FuncFormatter(_binary))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_title(each["variant"], fontsize=10)
        axes.set_xlabel(name.partition(" by ")[2])
        _tidy(axes)
    figure.axes[0].set_ylim(bottom=0)
    figure.supylabel("share of the roof", fontsize=10)
    figure.suptitle(f"{name}, on an {machine['gpu']}")
    _legend(figure)
    return figure


def draw_all(folder: Path) -> bool:
    paths = [folder / f"{name}.json" for name in (*_PROGRAM_SETS, "table", "sweeps")]
    found = {path.stem: json.loads(path.read_text("utf-8")) for path in paths if path.exists()}
    if not found:
        raise SystemExit(f"{folder} holds none of {', '.join(path.name for path in paths)}")

    def save(figure: Figure, name: str) -> None:
        figure.savefig(folder / (re.sub(r"\W+", "_", name.lower()) + ".png"), dpi=_DPI)

    for name, title in _PROGRAM_SETS.items():
        if saved := found.get(name):
            save(programs(saved, title), name)
    if saved := found.get("table"):
        (folder / "table.md").write_text(report.markdown(saved), encoding="utf-8")
        for group, rows in report.groups(saved["rows"]).items():
            save(kernels(group, rows, saved["machine"]), group)
    if saved := found.get("sweeps"):
        for name in dict.fromkeys(each["sweep"] for each in saved["series"]):
            series = [each for each in saved["series"] if each["sweep"] == name]
            save(sweep(name, series, saved["machine"]), name)
    return True
