"""`%load_ext cupyops`, and the `%%cupyops.profile` cell magic. IPython is never imported here."""

import ast
from functools import partial, update_wrapper
from typing import Any

from cupyops._dropin.profiling import profile
from cupyops._dropin.switch import install, uninstall

_MAGIC = "cupyops.profile"


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext cupyops` calls this, to set the hooks and to give `shell` the cell magic."""
    install()
    magic = update_wrapper(partial(_profile_cell, shell), _profile_cell)
    shell.register_magic_function(magic, "cell", _MAGIC)


def unload_ipython_extension(shell: Any) -> None:
    """`%unload_ext cupyops` calls this, to remove the hooks and to take the magic from `shell`."""
    uninstall()
    del shell.magics_manager.magics["cell"][_MAGIC]


def _profile_cell(shell: Any, line: str, cell: str) -> Any:
    """Run the cell, and print its profile. `%%cupyops.profile p` also keeps the profile in `p`."""
    if (name := line.partition("#")[0].strip()) and not name.isidentifier():
        raise ValueError(f"%%{_MAGIC} takes at most a variable's name, not {name!r}")
    source = "\n" + shell.transform_cell(cell)  # the magic itself is line 1
    file = shell.compile.cache(source, shell.execution_count)
    tree = shell.transform_ast(shell.compile.ast_parse(source, file))
    has_value = tree.body and isinstance(tree.body[-1], ast.Expr)
    last = tree.body.pop().value if has_value else ast.Constant(None, lineno=1, col_offset=0)
    parts = shell.compile(tree, file, "exec"), shell.compile(ast.Expression(last), file, "eval")
    recording = profile()
    try:
        with recording:
            exec(parts[0], shell.user_global_ns, shell.user_ns)
            return eval(parts[1], shell.user_global_ns, shell.user_ns)
    finally:
        if name:
            shell.user_ns[name] = recording
        print(recording)
