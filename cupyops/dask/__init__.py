"""Scatters and grouped statistics over Dask arrays, and the drop-in on Dask workers.

It needs the `dask` extra. Functions that work chunk by chunk need nothing from here: pass them to
`map_blocks`.
"""

import threading
from contextlib import ExitStack

try:
    import dask.array  # noqa: F401
    from distributed import WorkerPlugin
except ImportError as error:
    raise ImportError("cupyops.dask needs Dask; install cupyops with the dask extra") from error

import cupyops
from cupyops.dask._histogram import histogram
from cupyops.dask._scatter import bincount, scatter_add
from cupyops.dask._segments import segment_reduce

__all__ = ["Plugin", "bincount", "histogram", "scatter_add", "segment_reduce"]

# The hooks belong to the process, which several workers can share.
_lock = threading.Lock()
_users: set[tuple[int, str]] = set()  # each is a worker's id and a plugin's name
_restore = ExitStack()  # what was there before the first of them


class Plugin(WorkerPlugin):
    """Calls `install` on every worker, present and future: `client.register_plugin(Plugin())`.

    `indexing` is as in `cupyops.install`.
    """

    name = "cupyops"

    def __init__(self, indexing: bool = True) -> None:
        self.indexing = indexing

    def setup(self, worker: object) -> None:
        with _lock:
            installation = cupyops.install(self.indexing)
            if not _users:
                _restore.enter_context(installation)
            _users.add((id(worker), self.name))

    def teardown(self, worker: object) -> None:
        with _lock:
            _users.discard((id(worker), self.name))
            if not _users:
                _restore.close()
