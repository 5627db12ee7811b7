"""The commands that measure. Each prints and saves as it goes, and says if cupyops was right."""

import json
import statistics
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from cupyops._core.device import DeviceSpec
from cupyops._planning.scatter.cost_model import CostTuning

from . import drivers, program_runs, programs, report, sweeps, table
from .costs import fit, shapes
from .families import least_bytes, parse, scratch_budget
from .workers import Worker, prepared
from .workload import COMPILED, CUPY, JAX, OURS, Workload

# Seconds of timed rounds for one library on one workload.
TABLE_BUDGET, _TUNE_BUDGET, _SWEEP_BUDGET = 0.03, 0.008, 0.005

# A peer whose atomics fall this far behind sits out the rest of its series.
_HOPELESS_US, _HOPELESS_ROOFS = 20_000, 100

_MEMORY_THREADS, _MEMORY_STAGES = 8, 10

_HELD_OUT = 3  # one shape in so many is kept out of the cost model's fit
_SHAPES_PER_SAVE = 100


def _save(path: Path, content: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(content) + "\n", encoding="utf-8")
    partial.replace(path)


def _row(worker: Worker, work: Workload, libraries: Sequence[str], budget: float) -> report.Row:
    return {
        "name": work.name,
        "target": table.TARGETS.get(work.name),
        "group": table.GROUP_OF.get(work.name),
        "bytes": least_bytes(work),
        "scratch_budget": scratch_budget(work),
        "results": {each: worker.call("measure", work, each, budget) for each in libraries},
    }


def _failure(row: report.Row) -> str | None:
    return report.failure(row["results"].get(OURS, {}))


def run_table(
    workloads: Sequence[Workload],
    libraries: Sequence[str],
    baseline: Sequence[report.Row],
    out: Path,
) -> bool:
    jobs = [(work, each) for work in workloads for each in table.contenders(work, libraries)]
    rows: list[report.Row] = []
    with prepared(libraries, jobs) as (worker, machine):
        print(report.LEGEND, report.line(report.columns(libraries)), sep="\n")
        for work in workloads:
            row = _row(worker, work, table.contenders(work, libraries), TABLE_BUDGET)
            if rows and rows[-1]["target"] and not row["target"]:
                print("Outside the means:")
            rows.append(row)
            _save(out / "table.json", {"machine": machine, "libraries": libraries, "rows": rows})
            print(report.line(report.cells(row, libraries, machine)), *report.remarks(row))
    print(*report.summary(rows, machine), sep="\n")
    if baseline:
        print(*report.changes(rows, baseline), sep="\n")
    return not any(map(_failure, rows))


def _first_calls(worker: Worker, workloads: Sequence[Workload]) -> list[dict[str, Any]]:
    """For each workload, a process with an empty disk cache, then one with what that one left."""
    with ExitStack() as stack:
        fresh = []
        for _ in workloads:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            settings = {"CUPY_CACHE_DIR": folder, "CUDA_CACHE_DISABLE": "1"}  # NVRTC has one too
            states = table.FIRST_CALL_TARGETS
            fresh.append({state: stack.enter_context(Worker(**settings)) for state in states})
        with ThreadPoolExecutor(2 * len(workloads)) as threads:
            for each in (each for pair in fresh for each in pair.values()):
                threads.submit(each.call, "load", [])
        found = []
        for work, pair in zip(workloads, fresh, strict=True):
            arrays = worker.call("host_arrays", work)
            found.append({state: pair[state].call("first_call", work, arrays) for state in pair})
        return found


def run_overheads(out: Path) -> bool:
    workloads, targets = [parse(name) for name in table.CALL_TARGETS], table.FIRST_CALL_TARGETS
    with prepared([], []) as (worker, machine):
        found = zip(workloads, _first_calls(worker, workloads), strict=True)
        rows = [{"name": work.name, "first_call": first} for work, first in found]
    _save(out / "overheads.json", {"machine": machine, "rows": rows})
    print(report.line(["first call by disk cache, milliseconds", *targets]))
    for row in rows:
        figures = [str(each.get("ms", each.get("failure"))) for each in row["first_call"].values()]
        print(report.line([row["name"], *figures]))
    print(report.line(["target", *map(str, targets.values())]))
    return not any(report.failure(each) for row in rows for each in row["first_call"].values())


def _machine(worker: Worker) -> dict[str, Any]:
    if "failure" in (machine := worker.call("machine")):
        raise SystemExit(f"cannot run the benchmarks: {machine['failure']}")
    return machine


def _publish(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8")
    print(f"\n{text}")


def run_programs(names: Sequence[str], repeats: int, cold: bool, out: Path) -> bool:
    with ExitStack() as stack:
        cache = stack.enter_context(tempfile.TemporaryDirectory()) if cold else None
        settings = {"CUPY_CACHE_DIR": cache} if cache else {}
        sides = report.sides_of(names)
        workers = {side: stack.enter_context(Worker(**settings)) for side in sides}
        saved = {"machine": _machine(workers[CUPY]), "repeats": repeats, "rows": []}
        stem = "programs-numerical" if report.FUSED in sides else "programs"
        print("Timing cold starts" if cold else "Compiling")
        first = program_runs.first_runs(names, cache)
        for name in names:
            row = {"name": name, "target": programs.TARGETS.get(name)}
            row |= {"cold": first[name]} if cold else {}
            row |= program_runs.timed_runs(workers, name, repeats)
            saved["rows"].append(row)
            _save(out / f"{stem}.json", saved)
            print(report.line(report.program_cells(row, sides)), *report.failures(row))
    _publish(out / f"{stem}.md", report.programs_markdown(saved))
    return not any(map(report.failures, saved["rows"]))


def run_libraries(names: Sequence[str], repeats: int, cold: bool, out: Path) -> bool:
    """Each library has a process for each side. Only timing and profiling take turns."""
    with ExitStack() as stack:
        cache = stack.enter_context(tempfile.TemporaryDirectory()) if cold else None
        settings = drivers.ENVIRONMENT | ({"CUPY_CACHE_DIR": cache} if cache else {})
        workers = {
            library: {side: stack.enter_context(Worker(**settings)) for side in report.SIDES}
            for library in dict.fromkeys(map(drivers.library_of, names))
        }
        pairs = {name: workers[drivers.library_of(name)] for name in names}
        rows = {name: {"name": name, "target": None, "first": {}} for name in names}
        saved = {"machine": _machine(pairs[names[0]][CUPY]), "repeats": repeats, "rows": []}
        threads = stack.enter_context(ThreadPoolExecutor(len(workers) * len(report.SIDES)))

        def on_every_worker(task: Callable[[Worker, str], Any]) -> None:
            everyone = [
                (worker, side) for pair in workers.values() for side, worker in pair.items()
            ]
            list(threads.map(lambda each: task(*each), everyone))

        def warm_up(worker: Worker, side: str) -> None:
            for name in (name for name in names if pairs[name][side] is worker):
                rows[name]["first"][side] = program_runs.first_run(worker, name, side)

        if cold:
            print("Timing cold starts")
            for name, each in program_runs.first_runs(names, cache, **drivers.ENVIRONMENT).items():
                rows[name]["cold"] = each
        print("Timing first runs")
        on_every_worker(warm_up)
        for name, row in rows.items():
            row |= program_runs.timed_runs(pairs[name], name, repeats)
            saved["rows"].append(row)
            _save(out / "libraries.json", saved)
            print(report.line(report.program_cells(row)), *report.failures(row))
        print("Profiling")
        on_every_worker(lambda worker, _: worker.call("program_jobs.start_profiler"))
        for name, row in rows.items():
            if "ms" in row:
                pair = pairs[name]
                row["gpu"] = {side: pair[side].call("program_jobs.profile", name) for side in pair}
                _save(out / "libraries.json", saved)
    _publish(out / "libraries.md", report.libraries_markdown(saved))
    return not any(map(report.failures, saved["rows"]))


def run_calls(libraries: Sequence[str], out: Path) -> bool:
    libraries = [library for library in libraries if library not in (COMPILED, JAX)]
    with prepared(libraries, []) as (worker, machine):
        saved = {"machine": machine, "libraries": libraries, "spelled": [], "direct": []}

        def measure(kind: str, name: str, target: float, *arguments: Any) -> None:
            row = {"name": name, "target": target, **worker.call(f"call_jobs.{kind}", *arguments)}
            saved[kind].append(row)
            _save(out / "calls.json", saved)
            print(report.line(report.call_cells(row, row.get("us", ()))), *report.failures(row))

        for name, target in table.CALL_TARGETS.items():
            measure("direct", name, target, parse(name), libraries)
        for name, target in table.HOST_TARGETS.items():
            measure("spelled", name, target, name)
    _publish(out / "calls.md", report.calls_markdown(saved))
    return not any(map(report.failures, saved["spelled"] + saved["direct"]))


def run_memory(calls: int, out: Path) -> bool:
    with Worker() as worker:
        machine = _machine(worker)  # in a process of its own, as it leaves buffers in the pool
    saved = {"machine": machine, "threads": _MEMORY_THREADS, "points": [], "failure": None}
    bounds = [calls * stage // _MEMORY_STAGES for stage in range(_MEMORY_STAGES + 1)]
    with Worker() as worker:
        for start, stop in pairwise([0, *bounds]):  # the first stage only makes the arrays
            point = worker.call("memory_jobs.stage", range(start, stop), _MEMORY_THREADS)
            if "failure" in point:
                saved["failure"] = point["failure"]
                _save(out / "memory.json", saved)
                break
            saved["points"].append(point)
            _save(out / "memory.json", saved)
            print(*report.memory_cells(point), sep="  ")
    _publish(out / "memory.md", report.memory_markdown(saved))
    return not saved["failure"]


def _print_series(name: str, points: Sequence[report.Row], machine: dict[str, Any]) -> None:
    times = [(point, report.time_of(point, OURS)) for point in points]
    shares = [report.roof(point, machine) / time for point, time in times if time]
    if shares:
        print(f"{name}: median {statistics.median(shares):.0%} of the roof, best {max(shares):.0%}")
    if found := [f"{x} ({by:.1f}x vs {other})" for x, other, by in sweeps.cliffs(points)]:
        print("  cliffs:", ", ".join(found))
    if found := [f"{x} ({by:.2f}x)" for x, by in sweeps.losses(points)]:
        print("  CuPy wins:", ", ".join(found))
    if failed := [point for point in points if _failure(point)]:
        print(f"  FAILED at {[point['x'] for point in failed]}: {_failure(failed[0])}")


def _hopeless(point: report.Row, library: str, machine: dict[str, Any]) -> bool:
    limit = max(_HOPELESS_US, _HOPELESS_ROOFS * report.roof(point, machine))
    return library != OURS and (report.time_of(point, library) or 0) > limit


def run_sweeps(chosen: Sequence[sweeps.Series], libraries: Sequence[str], out: Path) -> bool:
    libraries = [library for library in libraries if library not in (COMPILED, JAX)]
    jobs = [(work, each) for series in chosen for _, work in series.points for each in libraries]
    done = []
    with prepared(libraries, jobs) as (worker, machine):
        for series in chosen:
            points, running = [], libraries
            for x, work in series.points:
                point = {"x": x, **_row(worker, work, running, _SWEEP_BUDGET)}
                points.append(point)
                if work.operation == "scatter_add":
                    running = [each for each in running if not _hopeless(point, each, machine)]
            points.sort(key=lambda point: point["x"])
            done.append({"sweep": series.sweep, "variant": series.variant, "points": points})
            _save(out / "sweeps.json", {"machine": machine, "series": done})
            _print_series(series.name, points, machine)
    return not any(_failure(point) for series in done for point in series["points"])


Trials = dict[Workload, list[tuple[str, dict[str, Any]] | None]]  # None stands for the defaults


def read_trials(entries: Sequence[dict[str, Any]]) -> Trials:
    """The variants to try on each workload, so that its arrays are made once."""
    trials: Trials = {}
    for entry in entries:
        source = entry.keys() & {"match", "workload"}
        if len(source) != 1 or entry.keys() - source not in (set(), {"tuning", "variants"}):
            raise ValueError(f"{entry} needs 'match' or 'workload', then 'tuning' and 'variants'")
        texts = entry[next(iter(source))]
        texts = [texts] if isinstance(texts, str) else texts
        for work in table.select(texts) if "match" in entry else map(parse, texts):
            variants = [(entry["tuning"], fields) for fields in entry.get("variants", [])]
            trials.setdefault(work, [None]).extend(variants)
    return trials


def _trial_line(variant: Any, result: dict[str, Any], default: dict[str, Any]) -> str:
    label = (
        " ".join(f"{key}={value}" for key, value in variant[1].items()) if variant else "default"
    )
    if "us" not in result:
        return f"  {'FAILED':>13}  {label}: {result['failure']}"
    ratio = f"{result['us'] / default['us']:.2f}" if "us" in default else ""
    parts = [f"  {result['us']:8.1f} {ratio:>4}  {label}", report.failure(result)]
    if len(launches := result.get("launches", ())) > 1:
        times = ", ".join(f"{name.partition('<')[0]} {us:.0f}" for name, us in launches)
        parts.append(f"[{times}]")
    return "  ".join(filter(None, parts))


def run_tuning(trials: Trials, launches: bool, out: Path) -> bool:
    jobs = [(work, OURS, variant) for work, variants in trials.items() for variant in variants]
    done, right = [], True
    with prepared([OURS], jobs) as (worker, machine):
        for work, variants in trials.items():
            roof = report.roof({"bytes": least_bytes(work)}, machine)
            target = f", target {table.TARGETS[work.name]}" if work.name in table.TARGETS else ""
            print(f"{work.name}: roof {roof:.0f}{target}")
            for variant in variants:
                result = worker.call("measure", work, OURS, _TUNE_BUDGET, variant, launches)
                if variant is None:
                    default = result
                    right &= not report.failure(default)
                done.append({"name": work.name, "variant": variant, **result})
                _save(out / "tune.json", {"machine": machine, "trials": done})
                print(_trial_line(variant, result, default))
    return right


def run_costs(count: int, seed: int, out: Path) -> bool:
    drawn, failed = list(islice(shapes.drawn(seed), count)), False
    jobs = [(shape, OURS) for shape in drawn]
    with prepared([OURS], jobs, "costs.jobs.rehearse") as (worker, machine):
        saved = {"machine": machine, "device": worker.call("costs.jobs.device"), "rows": []}
        for done, shape in enumerate(drawn, start=1):
            if "failure" in (times := worker.call("costs.jobs.measure", shape)):
                print(f"{shape} FAILED: {times['failure']}")
                failed = True
            else:
                saved["rows"].append({"shape": shape, **times})
            if done % _SHAPES_PER_SAVE == 0 or done == count:
                _save(out / "costs.json", saved)
    return fit_costs(saved, out) and not failed


def fit_costs(saved: dict[str, Any], out: Path) -> bool:
    spec = DeviceSpec(**saved["device"] | {"tunings": ()})
    timings = [fit.Timed(**row | {"shape": shapes.Shape(*row["shape"])}) for row in saved["rows"]]
    refitted = fit.fitted(spec, [each for i, each in enumerate(timings) if i % _HELD_OUT])
    verdicts = fit.judged(spec, refitted, timings[::_HELD_OUT])
    lines = [
        f"{spec.name}. The planner's choice is:",
        f"- As it stands, {fit.summary(fit.judged(spec, CostTuning(), timings))}",
        f"- Refitted, and on the shapes kept out of that fit, {fit.summary(verdicts)}",
    ]
    lines += ["", "The refit's misses, in microseconds for uniform/skewed indices:"]
    lines += [f"- {miss}" for miss in fit.misses(verdicts)]
    lines += ["", "Its CostTuning:", *[f"    {k} = {v}" for k, v in asdict(refitted).items()]]
    out.mkdir(parents=True, exist_ok=True)
    _publish(out / "costs.md", "\n".join(lines) + "\n")
    return True
