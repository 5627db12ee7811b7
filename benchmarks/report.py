"""Turns saved results into text. It needs no GPU."""

import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from . import numerical
from .skew import DISTRIBUTIONS, SKEW_LIMIT, SKEWED
from .workload import CUPY, LIBRARIES, OURS

Row = dict[str, Any]  # a workload's name, bytes and budgets, and its `results` by library

LEGEND = "Microseconds. * marks a result outside the error bound that cupyops promises."
INSTALLED = "install()"  # CuPy's spelling, with the hooks set
SIDES = (CUPY, INSTALLED)  # the ways to run a whole program; `program_jobs.prepare` sets each up
FUSED = "fuse"  # one more for the numerical programs: the hooks, and every function decorated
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


def groups(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """The rows that have a target, by their group of families."""
    found: dict[str, list[Row]] = {}
    for row in headline(rows):
        found.setdefault(row["group"], []).append(row)
    return found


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
        uniform, *others = [times.get(job.format(distribution)) for distribution in DISTRIBUTIONS]
        if uniform and all(others):
            pairs = zip(DISTRIBUTIONS[1:], others, strict=True)
            ratios = ", ".join(f"{name} {time / uniform:.2f}" for name, time in pairs)
            verdict = f" (over {SKEW_LIMIT})" if max(others) > SKEW_LIMIT * uniform else ""
            yield f"Time over uniform's, {job.replace(' {}', '')}: {ratios}{verdict}"


def summary(rows: Sequence[Row], machine: dict[str, Any]) -> Iterator[str]:
    for group, members in groups(rows).items():
        for label, peers in (("the fastest peer of each row", LIBRARIES[1:]), ("CuPy", [CUPY])):
            if mean := mean_speedup(members, peers):
                median = statistics.median(filter(None, (speedup(row, peers) for row in members)))
                yield (
                    f"{group}, against {label}: geometric mean {mean[0]:.2f}x, "
                    f"median {median:.2f}x, over {mean[1]} rows"
                )
        if shares := [roof(row, machine) / time for row in members if (time := time_of(row, OURS))]:
            yield f"{group}, of the roof: mean {statistics.mean(shares):.0%}"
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


def _table(head: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---", *["--:"] * (len(head) - 1)], *body]
    return "\n".join(f"| {' | '.join(each)} |" for each in lines)


def _card(machine: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    bandwidth = machine["copy_bytes_per_second"] / 1e12
    return f"{machine['gpu']}, copying at {bandwidth:.2f} TB/s; {versions}."


def markdown(saved: dict[str, Any]) -> str:
    machine, libraries, rows = saved["machine"], saved["libraries"], saved["rows"]

    def table(chosen: Sequence[Row]) -> str:
        return _table(columns(libraries), [cells(row, libraries, machine) for row in chosen])

    others = [row for row in rows if not row["target"]]
    parts = [
        _card(machine),
        LEGEND,
        *[f"### {group}\n\n{table(members)}" for group, members in groups(rows).items()],
        *([f"### Rows outside the means\n\n{table(others)}"] if others else []),
        "\n".join(f"- {text}" for text in summary(rows, machine)),
    ]
    return "\n\n".join(parts).replace("*", r"\*") + "\n"


def failures(row: Row) -> list[str]:
    """What went wrong in a row of `programs` or `calls`."""
    starts = [
        (f"{start} start, {side}: ", each)
        for start in ("cold", "first")
        for side, each in row.get(start, {}).items()
    ]
    return [label + each["failure"] for label, each in [("", row), *starts] if each.get("failure")]


def _page(machine: dict[str, Any], parts: Sequence[str], notes: Sequence[str]) -> str:
    bullets = "\n".join(f"- {note}" for note in notes)
    return "\n\n".join(filter(None, [_card(machine), *parts, bullets])) + "\n"


def _failure_notes(rows: Sequence[Row]) -> list[str]:
    return [f"FAILED, `{row['name']}`: {reason}" for row in rows for reason in failures(row)]


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:,.{int(value < 100)}f}"


def sides_of(names: Iterable[str]) -> tuple[str, ...]:
    return (*SIDES, FUSED) if set(names) <= set(numerical.NAMES) else SIDES


def program_speedup(row: Row, side: str = INSTALLED) -> float | None:
    return None if row["failure"] else row["ms"][CUPY] / row["ms"][side]


def program_cells(row: Row, sides: Sequence[str] = SIDES) -> list[str]:
    ratios = [program_speedup(row, side) for side in sides[1:]]
    return [
        row["name"],
        *[_figure(row.get("ms", {}).get(side)) for side in sides],
        *[f"{ratio:.2f}x" if ratio else "FAILED" for ratio in ratios],
        f"{row['target']:.2f}x" if row["target"] else "",
        *[_figure(row["cold"][side].get("ms")) or "FAILED" for side in sides if "cold" in row],
    ]


def programs_markdown(saved: dict[str, Any]) -> str:
    rows = saved["rows"]
    sides = sides_of(row["name"] for row in rows)
    head = ["program", *sides, *["vs cupy" for _ in sides[1:]], "target"]
    legend = f"Wall milliseconds: medians of {saved['repeats']} runs, each on new sizes."
    if "cold" in rows[0]:
        head += [f"cold, {side}" for side in sides]
        legend += " Cold is a process's first run, with an empty kernel cache."
    notes, aimed = [], headline(rows)
    if right := [(ratio, row["target"]) for row in aimed if (ratio := program_speedup(row))]:
        mean, aim = map(statistics.geometric_mean, zip(*right, strict=True))
        met = sum(ratio >= target for ratio, target in right)
        notes.append(
            f"Geometric mean against CuPy: {mean:.2f}x over {len(right)} of {len(aimed)} programs; "
            f"that of their targets is {aim:.2f}x. At the H100 target: {met}."
        )
    for side in sides[1:]:
        if others := [x for row in rows if not row["target"] and (x := program_speedup(row, side))]:
            mean = statistics.geometric_mean(others)
            notes.append(
                f"Geometric mean with {side} of the {len(others)} programs without a target: "
                f"{mean:.2f}x."
            )
    parts = [legend, _table(head, [program_cells(row, sides) for row in rows])]
    return _page(saved["machine"], parts, notes + _failure_notes(rows))


def _kinds(profile: dict[str, Any]) -> str:
    """The GPU's time, and the shares of its three largest kinds."""
    if "kinds" not in profile:
        return profile.get("failure", "")
    total = sum(profile["kinds"].values())
    shares = [f"{kind} {ms / total:.0%}" for kind, ms in list(profile["kinds"].items())[:3]]
    return f"{_figure(total)}: {', '.join(shares)}"


def libraries_markdown(saved: dict[str, Any]) -> str:
    rows = saved["rows"]
    starts = [start for start in ("cold", "first") if start in rows[0]]
    head = ["call", *SIDES, *["vs cupy" for _ in SIDES[1:]], *starts]
    body = [
        [
            *program_cells(row)[: 2 * len(SIDES)],
            *[" / ".join(_figure(row[x][side].get("ms")) for side in SIDES) for x in starts],
            *[_kinds(row.get("gpu", {}).get(side, {})) for side in SIDES],
        ]
        for row in rows
    ]
    legend = (
        f"Wall milliseconds: medians of {saved['repeats']} runs. Cold is a process's first run, "
        "with an empty kernel cache. First is the call's first run in its library's process, with "
        f"the cache on disk. Those two are {' / '.join(SIDES)}, timed beside other processes."
    )
    notes = []
    if ratios := list(filter(None, map(program_speedup, rows))):
        mean = statistics.geometric_mean(ratios)
        notes.append(f"Geometric mean against CuPy: {mean:.2f}x over {len(ratios)} of {len(rows)}.")
    parts = [legend, _table([*head, *[f"GPU, {side}" for side in SIDES]], body)]
    return _page(saved["machine"], parts, notes + _failure_notes(rows))


def changes(rows: Sequence[Row], earlier: Sequence[Row]) -> Iterator[str]:
    """Our time on each row, over ours in an earlier run."""
    before = {row["name"]: time_of(row, OURS) for row in earlier}
    ratios = []
    yield line(["workload", "before", "now", "ratio"])
    for row in rows:
        if (old := before.get(row["name"])) and (new := time_of(row, OURS)):
            ratios.append(new / old)
            yield line([row["name"], _figure(old), _figure(new), f"{new / old:.2f}"])
    if ratios:
        mean = statistics.geometric_mean(ratios)
        yield f"Time over the baseline's: geometric mean {mean:.3f}, worst {max(ratios):.2f}"


def call_cells(row: Row, sides: Iterable[str]) -> list[str]:
    name = f"`{row['name']}`" + (", FAILED" if row["failure"] else "")
    return [name, *[_figure(row.get("us", {}).get(side)) for side in sides], str(row["target"])]


def calls_markdown(saved: dict[str, Any]) -> str:
    parts = ["Microseconds of the host's time for one call in a loop. A slice's `n` never repeats."]
    met = 0
    for title, rows, sides, ours in (
        ("in CuPy's spelling", saved["spelled"], [CUPY, INSTALLED], INSTALLED),
        ("called directly", saved["direct"], saved["libraries"], OURS),
    ):
        parts.append(_table([title, *sides, "target"], [call_cells(row, sides) for row in rows]))
        right = [row for row in rows if not row["failure"] and ours in row["us"]]
        met += sum(row["us"][ours] <= row["target"] for row in right)
    rows = saved["spelled"] + saved["direct"]
    notes = [f"At the H100 target: {met} of {len(rows)}.", *_failure_notes(rows)]
    return _page(saved["machine"], parts, notes)


def overheads_markdown(saved: dict[str, Any]) -> str:
    rows = saved["rows"]
    body = [
        [row["name"], *[_figure(each.get("ms")) or "FAILED" for each in row["first_call"].values()]]
        for row in rows
    ]
    legend = "Milliseconds for a process's first call, by the state of the kernel cache on disk."
    return _page(saved["machine"], [legend, _table(["call", *rows[0]["first_call"]], body)], [])


# The heading, the unit and the decimals of each reading.
_READINGS = {
    "resident_bytes": ("host RSS, MB", 1e6, 1),
    "python_objects": ("Python objects", 1, 0),
    "python_blocks": ("Python blocks", 1, 0),
    "pool_used_bytes": ("pool in use, MB", 1e6, 1),
    "pool_total_bytes": ("pool held, MB", 1e6, 1),
}


def memory_cells(point: dict[str, Any]) -> list[str]:
    figures = [f"{point[key] / unit:,.{digits}f}" for key, (_, unit, digits) in _READINGS.items()]
    return [f"{point['calls']:,}", *figures]


def memory_markdown(saved: dict[str, Any]) -> str:
    points = saved["points"]
    body = list(map(memory_cells, points))
    if len(points) > 2:
        middle, last = points[len(points) // 2], points[-1]
        changes = [
            f"{(last[key] - middle[key]) / unit:+,.{digits}f}"
            for key, (_, unit, digits) in _READINGS.items()
        ]
        body.append([f"change since {middle['calls']:,}", *changes])
    parts = [
        f"Memory after calls of changing size under `install()`, on {saved['threads']} threads.",
        _table(["calls", *[heading for heading, _, _ in _READINGS.values()]], body),
    ]
    notes = [f"FAILED: {saved['failure']}"] if saved["failure"] else []
    return _page(saved["machine"], parts, notes)
