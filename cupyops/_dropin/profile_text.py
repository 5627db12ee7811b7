"""Lays a profile out as text: the times, the costliest rows, and then what to change."""

import linecache
import os
import sys
from collections.abc import Container, Sequence

from cupyops._dropin.findings import ProfileRow, Times, Wait, summed
from cupyops._dropin.fusible import Fusible

_SOURCE_WIDTH = 60


def text(
    times: Times,
    rows: list[ProfileRow],
    waits: list[Wait],
    fusible: list[Fusible],
    rows_shown: int | None,
    hints_shown: int | None,
) -> str:
    wait_cells = [_placed(w, w.call, f"{w.count:,}", _ms(w.seconds)) for w in waits]
    fusible_cells = [
        _placed(f, f"{f.calls:,}", f"{f.temporaries:,}", _ms(f.gpu_seconds)) for f in fusible
    ]
    sections = [
        _summary(times),
        _table(rows, rows_shown),
        _hints(
            "Lines that wait for the GPU", ("Call", "Waits", "Host ms"), wait_cells, hints_shown
        ),
        _hints(
            "Lines that cupyops.fuse would speed up, by saving a kernel for each temporary array",
            ("Calls", "Temporaries", "GPU ms"),
            fusible_cells,
            hints_shown,
        ),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _summary(times: Times) -> list[str]:
    parts = [
        (times.served, "GPU time of served calls"),
        *([(times.passed, "GPU time of calls that went to CuPy")] if times.passed else []),
        *([(times.compiling, "compiling")] if times.compiling else []),
        (times.rest, "left: the host, and GPU work that cupyops does not serve"),
    ]
    cells = [
        ("", f"{_ms(seconds)} ms", f"{seconds / (times.wall or 1):.0%}", meaning)
        for seconds, meaning in parts
    ]
    return [f"cupyops profile: {_ms(times.wall)} ms of wall time", *_aligned(cells, (1, 2))]


def _table(rows: list[ProfileRow], shown: int | None) -> list[str]:
    if not rows:
        return ["There was no call of cupyops, or of a function that it serves."]
    rows = sorted(rows, key=lambda row: (-row.gpu_seconds, -row.served - sum(row.passed.values())))
    listed = rows[:shown]
    cells = [_placed(row, row.call, *_figures(row)) for row in listed]
    if others := rows[len(listed) :]:
        listed.append(summed("", 0, "", others))
        cells.append((f"{len(others):,} more", "", *_figures(listed[-1]), ""))
    heading, *lines, total = _aligned(
        [
            ("Line", "Call", "Served", "Passed on", "GPU ms", "Compiling ms", "Source"),
            *cells,
            ("Total", "", *_figures(summed("", 0, "", rows)), ""),
        ],
        range(2, 6),
    )
    indent = " " * (heading.index("Call") + 2)
    body = []
    for row, line in zip(listed, lines, strict=True):
        body += [line, *[indent + note for note in _notes(row)]]
    return [heading, *body, total]


def _hints(
    title: str, headings: tuple[str, ...], cells: list[tuple[str, ...]], shown: int | None
) -> list[str]:
    if not cells:
        return []
    listed = cells[:shown]
    numbers = [column for column, heading in enumerate(headings, 1) if heading != "Call"]
    more = [f"{len(cells) - len(listed):,} more"] if len(cells) > len(listed) else []
    return [title, *_aligned([("Line", *headings, "Source"), *listed], numbers), *more]


def _aligned(table: Sequence[tuple[str, ...]], numbers: Container[int]) -> list[str]:
    """The columns in `numbers` go to the right."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join(
            cell.rjust(width) if column in numbers else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(cells, widths, strict=True))
        ).rstrip()
        for cells in table
    ]


def _placed(found: ProfileRow | Wait | Fusible, *cells: str) -> tuple[str, ...]:
    """`cells`, between the line's place and its source."""
    source = " ".join(linecache.getline(found.file, found.line).split())
    source = source if len(source) <= _SOURCE_WIDTH else source[: _SOURCE_WIDTH - 3] + "..."
    return f"{_shortened(found.file)}:{found.line}", *cells, source


def _figures(row: ProfileRow) -> tuple[str, ...]:
    compiling = f"{1000 * row.compile_seconds:,.1f}"
    return f"{row.served:,}", f"{sum(row.passed.values()):,}", _ms(row.gpu_seconds), compiling


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:,.3f}"


def _notes(row: ProfileRow) -> list[str]:
    return [
        *[f"{count:,} passed on: {reason}" for reason, count in row.passed.items()],
        *[f"{count:,} raised {error}" for error, count in row.raised.items()],
        *([f"{row.captured:,} captured in a graph, and not timed"] if row.captured else []),
    ]


def _shortened(file: str) -> str:
    """Relative to the innermost folder on the module search path that holds it."""
    folders = [os.path.join(folder, "") for folder in sys.path if os.path.isabs(folder)]
    return min([file, *[file.removeprefix(folder) for folder in folders]], key=len)
