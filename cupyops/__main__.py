"""The command line: python -m cupyops info | demo | run script.py [args]."""

import argparse
import os
import pkgutil
import runpy
import sys
import traceback

from cupyops import __version__
from cupyops._dropin import install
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


def _run(script: str, arguments: list[str]) -> int:
    """Run a script as `python script` would. The hooks stay for its threads and exit handlers."""
    sys.argv = [script, *arguments]
    is_folder_or_zip = pkgutil.get_importer(script) is not None
    if not sys.flags.safe_path:
        path = os.path.realpath(script)
        sys.path[0] = path if is_folder_or_zip else os.path.dirname(path)
    install()
    try:
        runpy.run_path(script, run_name="__main__")
    except Exception as error:
        if (reason := _why_it_cannot_start(error)) is None:
            raise
        print(f"python -m cupyops run: cannot run {script}: {reason}", file=sys.stderr)
        return 2
    return 0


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
        usage="python -m cupyops run script [arguments ...]",
    )
    run.add_argument(
        "script",
        help="a Python file, or a folder or zip with a __main__.py; what follows is the script's",
    )
    parsed = parser.parse_args(argv[:2] if argv[:1] == ["run"] else argv)
    if parsed.command == "run":
        return _run(parsed.script, argv[2:])
    return _info() if parsed.command == "info" else demo()


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1:]))
