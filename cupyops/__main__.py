"""The command line: python -m cupyops info | demo | run script.py [args]."""

import argparse
import runpy
import sys
from pathlib import Path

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
    if not sys.flags.safe_path:
        sys.path[0] = str(Path(script).resolve().parent)
    install()
    runpy.run_path(script, run_name="__main__")
    return 0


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
    run.add_argument("script", help="a Python file; all that follows it is the script's own")
    parsed = parser.parse_args(argv[:2] if argv[:1] == ["run"] else argv)
    if parsed.command == "run":
        if not Path(parsed.script).exists():
            run.error(f"cannot open {parsed.script}: no such file")
        return _run(parsed.script, argv[2:])
    return _info() if parsed.command == "info" else demo()


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1:]))
