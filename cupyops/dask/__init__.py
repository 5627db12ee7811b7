"""Scatters and grouped statistics over Dask arrays, and the drop-in on Dask workers.

It needs the `dask` extra. Functions that work chunk by chunk need nothing from here: pass them to
`map_blocks`.
"""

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


class Plugin(WorkerPlugin):
    """Calls `install` on every worker, present and future: `client.register_plugin(Plugin())`."""

    name = "cupyops"

    def __init__(self, indexing: bool = True) -> None:
        self.indexing = indexing

    def setup(self, worker: object) -> None:
        cupyops.install(self.indexing)

    def teardown(self, worker: object) -> None:
        cupyops.uninstall()
