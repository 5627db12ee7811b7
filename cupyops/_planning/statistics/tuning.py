"""The numbers that the planners of statistics are tuned by."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StatisticsTuning:
    """Chosen on an H100 80GB HBM3. Counts of blocks are for each multiprocessor."""

    state_bytes: int = 128  # of the reducers that share a pass
    total_bytes: int = 64  # of states in a lane, across wide rows
    scattered_width: int = 9  # from here on, a lone mean or extreme by ids is a scatter

    table_width: int = 8  # wider rows are sorted instead ...
    cached_table_width: int = (
        4  # ... or wider than this, if the segments overflow shared memory ...
    )
    table_elements: int = 2**20  # ... unless the data is no larger than this
    threads: int = 512
    blocks: int = 2
    strip: int = 4  # consecutive rows that a thread merges
    items: int = 2  # strips in flight
    table_bytes: int = 2**16  # in shared memory: few segments are copied until they fill this much
    max_copies: int = 64
    hot_keys: int = 64
    hot_replicas: int = 16
    swap_moments: bool = True
    global_bytes: int = 2**20  # likewise in global memory
    max_global_copies: int = 8

    cell_threads: int = 256  # of the kernels that clear, fill and finalize
    cell_items: int = 4

    median_threads: int = 128
    median_items: int = 8  # rows in flight in a thread
    median_chunk: int = 2048  # the most rows of a narrow segment that one warp takes
