"""Draws PNG plots and writes the Markdown table from saved results. It needs no GPU."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, PercentFormatter

from . import report
from .workload import COMPILED, CUPY, LIBRARIES, OURS, TORCH

# Okabe and Ito's colours, which stay apart under colour blindness.
_STYLES = {
    OURS: {"label": "cupyops", "color": "#0072b2", "marker": "o", "zorder": 4},
    CUPY: {"label": "CuPy", "color": "#009e73", "marker": "s", "zorder": 3},
    TORCH: {"label": "PyTorch", "color": "#d55e00", "marker": "^", "zorder": 3},
    COMPILED: {"label": "torch.compile", "color": "#e69f00", "marker": "D", "zorder": 3},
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
    figure.legend(handles=handles.values(), loc="outside lower center", ncols=5, frameon=False)


def _binary(value: float, _: object) -> str:
    for suffix, unit in (("G", 2**30), ("M", 2**20), ("K", 2**10)):
        if value >= unit:
            return f"{value / unit:g}{suffix}"
    return f"{value:g}"


def headline(saved: dict[str, Any]) -> Figure:
    machine, rows = saved["machine"], report.headline(saved["rows"])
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
    figure.suptitle(f"cupyops on an {machine['gpu']}{subtitle}")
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
    table, sweeps = folder / "table.json", folder / "sweeps.json"
    if not table.exists() and not sweeps.exists():
        raise SystemExit(f"{folder} holds neither {table.name} nor {sweeps.name}")
    if table.exists():
        saved = json.loads(table.read_text(encoding="utf-8"))
        (folder / "table.md").write_text(report.markdown(saved), encoding="utf-8")
        headline(saved).savefig(folder / "headline.png", dpi=_DPI)
    if sweeps.exists():
        saved = json.loads(sweeps.read_text(encoding="utf-8"))
        for name in dict.fromkeys(each["sweep"] for each in saved["series"]):
            series = [each for each in saved["series"] if each["sweep"] == name]
            path = folder / f"{name.replace(' ', '_')}.png"
            sweep(name, series, saved["machine"]).savefig(path, dpi=_DPI)
    return True
