"""The command line: python -m cupyops info | demo | run."""

import argparse
import sys
from itertools import takewhile

from cupyops import __version__
from cupyops._dropin.startup import restart_with_hooks
from cupyops._tools.demo import demo
from cupyops._tools.info import device_info


def _info() -> int:
    info = device_info()
    problem = info.pop("problem")
    print(f"cupyops: {__version__}")
    for name, value in info.items():
        if isinstance(value, dict):
            print(
                f"{name}:", *[f"  {key}: {_shown(each)}" for key, each in value.items()], sep="\n"
            )
        else:
            print(f"{name}: {_shown(value)}")
    if problem:
        print(f"\n{problem}\nUntil then, NumPy arrays work on the host path.")
    return 0


def _shown(value: object) -> str:
    return "unknown" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def _main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m cupyops")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="describe the GPU, or say what is missing")
    commands.add_parser("demo", help="train a small classifier, check it and time it")
    run = commands.add_parser(
        "run",
        help="run a CuPy script, unchanged, on our kernels",
        usage="python -m cupyops run [options] (script | -m module) [arguments ...]",
        allow_abbrev=False,
    )
    run.add_argument(
        "--profile", action="store_true", help="at exit, show what was served on each line"
    )
    run.add_argument(
        "--fuse",
        action="store_true",
        help="fuse each statement of the script, and of the modules in its folder",
    )
    run.add_argument(
        "--no-arithmetic",
        dest="arithmetic",
        action="store_false",
        help="leave operators, ufuncs, copies and joins to CuPy",
    )
    run.add_argument("-m", action="store_true", help="run a module, as `python -m` does")
    run.add_argument(
        "script",
        help="a Python file, a folder or zip with a __main__.py, or a module; the rest is its own",
    )
    end = len(argv)
    if argv[:1] == ["run"]:
        end = 2 + len(list(takewhile(lambda word: word.startswith("-") and word != "-", argv[1:])))
    parsed = parser.parse_args(argv[:end])
    if parsed.command == "run":
        if sys.flags.no_site:
            run.error("python -S skips the site module, by which the hooks are set")
        program = ["-m", parsed.script] if parsed.m else [parsed.script]
        restart_with_hooks([*program, *argv[end:]], parsed.profile, parsed.arithmetic, parsed.fuse)
    return _info() if parsed.command == "info" else demo()


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1:]))
