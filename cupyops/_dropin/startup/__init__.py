"""Starts Python afresh on a program, with this folder's `sitecustomize` first on its path.

So the interpreter itself runs the program, and the processes that it starts inherit the hooks.
"""

import os
import re
import sys
import zipfile
from typing import NoReturn

# Letters that take no value, then one that does, then that value if it is in the same word.
_SHORT_OPTIONS = re.compile(r"-([^cmWX]*)([cmWX]?)(.*)", re.DOTALL)
# -E and -I would hide PYTHONPATH, so their effect on the environment is had by other means.
_WITH_ENVIRONMENT = str.maketrans({"E": "", "I": "sP"})


def restart_with_hooks(
    arguments: list[str], is_profiled: bool, arithmetic: bool, is_fused: bool
) -> NoReturn:
    """Replaces this process with `python *arguments`."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not (sys.flags.ignore_environment and name.startswith("PYTHON"))
    }
    paths = filter(None, [os.path.dirname(__file__), environment.get("PYTHONPATH")])
    environment |= {"PYTHONPATH": os.pathsep.join(paths), "_CUPYOPS_RUN_PREFIX": sys.prefix}
    environment["_CUPYOPS_RUN_ARITHMETIC"] = str(int(arithmetic))
    if is_profiled:
        environment["_CUPYOPS_RUN_PROFILE"] = "1"
    if is_fused:
        environment["_CUPYOPS_RUN_FUSE"], arguments = _fused(arguments)
    os.execve(sys.executable, [sys.executable, *_interpreter_options(), *arguments], environment)


def _fused(arguments: list[str]) -> tuple[str, list[str]]:
    """The folder whose modules are fused, and arguments under which the program itself is too."""
    script = os.path.realpath(arguments[0])
    if arguments[0] == "-m" or not os.path.exists(script):
        return os.getcwd(), arguments
    if os.path.isdir(script) or zipfile.is_zipfile(script) or script.endswith(".pyc"):
        return script, arguments
    runner = os.path.join(os.path.dirname(__file__), "fused_script.py")
    return os.path.dirname(script), [runner, *arguments]


def _interpreter_options() -> list[str]:
    """Those that this process was given, such as `-u` and `-W error`."""
    options, words = [], iter(sys.orig_argv[1:])
    for word in words:
        if word == "--check-hash-based-pycs":
            options += [word, next(words)]
            continue
        if word == "--" or not (match := _SHORT_OPTIONS.fullmatch(word)):
            break
        switches, letter, value = match.groups()
        options += [f"-{switch}" for switch in switches.translate(_WITH_ENVIRONMENT)]
        if letter in ("c", "m"):
            break
        if letter:
            options += [f"-{letter}", value or next(words)]
    return options
