"""Turns saved results into text. It needs no GPU."""

import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from .table import DISTRIBUTIONS, SKEW_LIMIT, SKEWED
from .workload import CUPY, LIBRARIES, OURS

Row = dict[str, Any]  # a workload's name, bytes and budgets, and its `results` by library

LEGEND = "Microseconds. * marks a result outside the error bound that cupyops promises."
_NAME_WIDTH = 62


def time_of(row: Row, library: str) -> float | None:
    return row["results"].get(library, {}).get("us")


def failure(result: dict[str, Any]) -> str | None:
    """Why a result of ours does not count, if it doesn't."""
    if result.get("right", True):
        return result.get("failure")
    return f"WRONG: the error is {result.get('error', 'over 1')} times its bound"


def speedup(row: Row, peers: Sequence[str] = LIBRARIES[1:]) -> float | None:
    """Over the fastest of `peers`, right or wrong. A wrong result of ours has none."""
    times = [time for peer in peers if (time := time_of(row, peer))]
    ours = time_of(row, OURS)
    return min(times) / ours if times and ours and not failure(row["results"][OURS]) else None


def roof(row: Row, machine: dict[str, Any]) -> float:
    return 1e6 * row["bytes"] / machine["copy_bytes_per_second"]


def headline(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row["target"]]


def mean_speedup(rows: Sequence[Row], peers: Sequence[str]) -> tuple[float, int] | None:
    """The geometric mean over the rows with a target, and how many of them it covers."""
    ratios = [ratio for row in headline(rows) if (ratio := speedup(row, peers))]
    return (statistics.geometric_mean(ratios), len(ratios)) if ratios else None


def cell(result: dict[str, Any] | None) -> str:
    if result is None:
        return ""
    if "failure" in result:
        return "refuses"
    digits = int(result["us"] < 100)
    return f"{result['us']:,.{digits}f}{'' if result['right'] else '*'}"


def columns(libraries: Sequence[str]) -> list[str]:
    ratios = ["vs best", "vs cupy"] if len(libraries) > 1 else []
    return ["workload", *libraries, "target", "of roof", *ratios]


def cells(row: Row, libraries: Sequence[str], machine: dict[str, Any]) -> list[str]:
    ours = time_of(row, OURS)
    ratios = [speedup(row), speedup(row, [CUPY])] if len(libraries) > 1 else []
    return [
        row["name"],
        *[cell(row["results"].get(library)) for library in libraries],
        f"{row['target']:,}" if row["target"] else "",
        f"{roof(row, machine) / ours:.0%}" if ours else "",
        *[f"{ratio:.2f}x" if ratio else "" for ratio in ratios],
    ]


def line(texts: Sequence[str]) -> str:
    name, *figures = [text.removeprefix("torch.") for text in texts]
    return name.ljust(_NAME_WIDTH) + "".join(f" {text:>7}" for text in figures).rstrip()


def remarks(row: Row) -> list[str]:
    """Where cupyops falls short on a row."""
    ours = row["results"].get(OURS, {})
    if reason := failure(ours):
        return [reason]
    found = []
    if ours and row["target"] and ours["us"] > row["target"]:
        found.append(f"+{ours['us'] / row['target'] - 1:.0%}")
    if ours and ours["scratch"] > row["scratch_budget"]:
        found.append(f"scratch {ours['scratch']:,} > {row['scratch_budget']:,}")
    return found


def _skew(rows: Sequence[Row]) -> Iterator[str]:
    times = {row["name"]: time_of(row, OURS) for row in rows}
    for job in SKEWED:
        uniform, *others = [times.get(f"{job} {distribution}") for distribution in DISTRIBUTIONS]
        if uniform and all(others):
            pairs = zip(DISTRIBUTIONS[1:], others, strict=True)
            ratios = ", ".join(f"{name} {time / uniform:.2f}" for name, time in pairs)
            verdict = f" (over {SKEW_LIMIT})" if max(others) > SKEW_LIMIT * uniform else ""
            yield f"Time over uniform's, {job}: {ratios}{verdict}"


def summary(rows: Sequence[Row]) -> Iterator[str]:
    for label, peers in (("the fastest peer of each row", LIBRARIES[1:]), ("CuPy", [CUPY])):
        if mean := mean_speedup(rows, peers):
            yield f"Geometric mean against {label}: {mean[0]:.2f}x over {mean[1]} rows"
    ran = [row for row in rows if OURS in row["results"]]
    right = [row for row in ran if not failure(row["results"][OURS])]
    met = sum(time_of(row, OURS) <= row["target"] for row in headline(right))
    thrifty = sum(row["results"][OURS]["scratch"] <= row["scratch_budget"] for row in right)
    if ran:
        yield (
            f"Right: {len(right)} of {len(ran)} rows. Within the scratch budget: {thrifty}. "
            f"At the H100 target: {met} of {len(headline(ran))}."
        )
    yield from _skew(right)


def markdown(saved: dict[str, Any]) -> str:
    machine, libraries, rows = saved["machine"], saved["libraries"], saved["rows"]

    def table(chosen: Sequence[Row]) -> str:
        head = columns(libraries)
        body = [cells(row, libraries, machine) for row in chosen]
        lines = [head, ["---", *["--:"] * (len(head) - 1)], *body]
        return "\n".join(f"| {' | '.join(each)} |" for each in lines)

    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    bandwidth = machine["copy_bytes_per_second"] / 1e12
    others = [row for row in rows if not row["target"]]
    parts = [
        f"{machine['gpu']}, copying at {bandwidth:.2f} TB/s; {versions}.",
        LEGEND,
        table(headline(rows)),
        *(["Rows outside the means:", table(others)] if others else []),
        "\n".join(f"- {text}" for text in summary(rows)),
    ]
    return "\n\n".join(parts).replace("*", r"\*") + "\n"
