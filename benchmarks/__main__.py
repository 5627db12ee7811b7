"""Times cupyops beside CuPy, PyTorch, torch.compile and JAX, checking every result first.

commands:
  table      the workload table, with ratios, targets and scratch memory (the default)
  programs   whole CuPy programs without and with install(), on new sizes, and their cold starts;
             those of --set numerical also with fuse
  libraries  calls of scikit-learn, SciPy, xarray, SigPy and PyLops, without and with install()
  calls      the host's time for one call, in CuPy's spelling and direct
  memory     host and pool memory over many calls of changing size
  overheads  a process's first call, with an empty and a warm disk cache
  sweeps     series over widths and sizes, with their cliffs
  tune FILE  other values for the planner's tuned numbers
  costs      times each scatter method on random shapes, refits the cost model to two thirds of
             them and judges it on the rest; given a saved costs.json as FILE, it needs no GPU
  plot       PNG plots and a Markdown table from the JSON in --out; needs no GPU

For tune, FILE is a JSON list. An entry picks rows of the table by "match", a part of their names,
or names any "workload" in the same grammar; either may be a list. Names may end in ", misaligned",
", int32", ", deterministic", ", accumulate" or ", planned".
  [{"match": "take f16", "tuning": "MoveTuning", "variants": [{"bytes_in_flight": 64}]},
   {"workload": "softmax f16 (100000, 777) axis=-1, misaligned"}]

The exit status is 1 if cupyops failed or gave a wrong result. A missed target is only reported.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from . import commands, drivers, programs, sweeps, table
from .families import FAMILY_NAMED
from .workload import LIBRARIES, OURS

_COMMANDS = (
    "table",
    "programs",
    "libraries",
    "calls",
    "memory",
    "overheads",
    "sweeps",
    "tune",
    "costs",
    "plot",
)
_FEWEST_SHAPES = 30


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("command", nargs="?", default="table", choices=_COMMANDS)
    add("file", nargs="?", type=Path, metavar="FILE")
    add(
        "--match",
        nargs="+",
        default=[],
        metavar="TEXT",
        help="only rows, series or programs named so",
    )
    add(
        "--family", nargs="+", default=[], choices=FAMILY_NAMED, help="only these rows of the table"
    )
    who = parser.add_mutually_exclusive_group().add_argument
    who("--libraries", nargs="+", choices=LIBRARIES, help="default: all that are installed")
    who("--peers", nargs="*", choices=LIBRARIES[1:], help="cupyops and these, which may be none")
    add("--baseline", type=Path, help="a saved table.json: run its rows, and compare our times")
    add("--set", default="indexing", choices=programs.SETS, help="of programs: %(default)s")
    add("--launches", action="store_true", help="with tune, time each launch as well")
    add("--repeats", type=int, help="timed runs of each program (5) or library call (3)")
    add("--no-cold", action="store_true", help="with programs or libraries, skip the cold starts")
    add("--calls", type=int, default=200_000, help="with memory, how many: %(default)s")
    add("--shapes", type=int, default=1800, help="with costs, how many: %(default)s")
    add("--seed", type=int, default=0, help="with costs, of the shapes: %(default)s")
    add("--out", type=Path, default=Path(".benchmarks"), help="folder for results: %(default)s")
    return parser


def _repeats(args: argparse.Namespace, default: int) -> int:
    repeats = default if args.repeats is None else args.repeats
    if not 0 < repeats < programs.VARIATIONS:
        raise ValueError(f"--repeats must be from 1 to {programs.VARIATIONS - 1}")
    return repeats


def _command(args: argparse.Namespace) -> Callable[[Path], bool]:
    if args.command != "costs" and (args.command == "tune") != (args.file is not None):
        raise ValueError("tune needs a FILE, costs may have one, and no other command takes one")
    given = json.loads(args.file.read_text(encoding="utf-8")) if args.file else None
    wanted = args.libraries or [name for name in LIBRARIES if find_spec(name.partition(".")[0])]
    if args.peers is not None:
        wanted = [OURS, *args.peers]
    libraries = [name for name in LIBRARIES if name in wanted]
    match args.command:
        case "table":
            rows, baseline = table.select(args.match, args.family), []
            if args.baseline:
                baseline = json.loads(args.baseline.read_text(encoding="utf-8"))["rows"]
                rows = [work for work in rows if any(work.name == x["name"] for x in baseline)]
            return partial(commands.run_table, rows, libraries, baseline)
        case "programs":
            names = programs.select(args.match, programs.SETS[args.set])
            return partial(commands.run_programs, names, _repeats(args, 5), not args.no_cold)
        case "libraries":
            names = programs.select(args.match, drivers.NAMES)
            return partial(commands.run_libraries, names, _repeats(args, 3), not args.no_cold)
        case "calls":
            return partial(commands.run_calls, libraries)
        case "memory":
            if args.calls < 1:
                raise ValueError("--calls must be at least 1")
            return partial(commands.run_memory, args.calls)
        case "overheads":
            return commands.run_overheads
        case "sweeps":
            return partial(commands.run_sweeps, sweeps.select(args.match), libraries)
        case "tune":
            return partial(commands.run_tuning, commands.read_trials(given), args.launches)
        case "costs" if args.file:
            if not (isinstance(given, dict) and "device" in given):
                raise ValueError(f"{args.file} was not saved by the costs command")
            return partial(commands.fit_costs, given)
        case "costs":
            if args.shapes < _FEWEST_SHAPES:
                raise ValueError(f"--shapes must be at least {_FEWEST_SHAPES}")
            return partial(commands.run_costs, args.shapes, args.seed)
    from .plots import draw_all

    return draw_all


def main() -> int:
    parser = _parser()
    args = parser.parse_args()
    try:
        command = _command(args)
    except (ValueError, OSError) as error:
        parser.error(str(error))
    sys.stdout.reconfigure(line_buffering=True)  # so that a run cut short has shown its rows
    began = time.perf_counter()
    succeeded = command(args.out)
    print(f"Saved in {args.out} after {time.perf_counter() - began:.0f} s")
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
