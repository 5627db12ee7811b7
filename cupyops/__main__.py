"""The command line: python -m cupyops info | demo | run."""

import argparse
import atexit
import os
import pkgutil
import runpy
import sys
import traceback
from itertools import takewhile

from cupyops import __version__
from cupyops._dropin import install, profile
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


def _run(target: str, arguments: list[str], is_module: bool, is_profiled: bool) -> int:
    """As `python script` or `python -m module`. The hooks stay for threads and exit handlers."""
    sys.argv = [target, *arguments]
    if not is_module and not sys.flags.safe_path:
        path, is_folder_or_zip = os.path.realpath(target), pkgutil.get_importer(target) is not None
        sys.path[0] = path if is_folder_or_zip else os.path.dirname(path)
    install()
    if is_profiled:  # printed after the program's threads have ended and its exit handlers have run
        atexit.register(_print_profile, profile().__enter__(), os.getpid())
    try:
        if is_module:
            runpy.run_module(target, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(target, run_name="__main__")
    except Exception as error:
        if (reason := _why_it_cannot_start(error)) is None:
            raise
        atexit.unregister(_print_profile)
        print(f"python -m cupyops run: cannot run {target}: {reason}", file=sys.stderr)
        return 2
    return 0


def _print_profile(recorded: object, process: int) -> None:
    if os.getpid() == process:  # and not in a forked copy of it
        print(f"\n{recorded}", file=sys.stderr)


def _why_it_cannot_start(error: Exception) -> str | None:
    """None for the script's own errors: those raised while it ran, and bad syntax in its text."""
    frames = traceback.walk_tb(error.__traceback__)
    if any(frame.f_code.co_name == "<module>" for frame, _ in frames):
        return None
    if isinstance(error, OSError):
        return error.strerror or str(error)
    if isinstance(error, SyntaxError | ValueError):  # null bytes raise either, by Python's version
        has_line = getattr(error, "lineno", None) is not None
        if has_line and not (getattr(error, "filename", "") or "").endswith((".zip", ".pyz")):
            return None
        return "it is not Python source, a sound zip archive, or bytecode for this Python"
    return str(error)


def _main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m cupyops")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="describe the GPU, or say what is missing")
    commands.add_parser("demo", help="train a small classifier, check it and time it")
    run = commands.add_parser(
        "run",
        help="run a CuPy script, unchanged, on our kernels",
        usage="python -m cupyops run [--profile] (script | -m module) [arguments ...]",
        allow_abbrev=False,
    )
    run.add_argument(
        "--profile", action="store_true", help="at exit, show what was served on each line"
    )
    run.add_argument("-m", action="store_true", help="run a module, as `python -m` does")
    run.add_argument(
        "script",
        help="a Python file, a folder or zip with a __main__.py, or a module; the rest is its own",
    )
    end = len(argv)
    if argv[:1] == ["run"]:
        end = 2 + len(list(takewhile(lambda word: word.startswith("-"), argv[1:])))
    parsed = parser.parse_args(argv[:end])
    if parsed.command == "run":
        return _run(parsed.script, argv[end:], parsed.m, parsed.profile)
    return _info() if parsed.command == "info" else demo()


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1:]))
