"""The numbers that the planners of statistics are tuned by."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StatisticsTuning:
    """Chosen on an H100 80GB HBM3. Counts of blocks are for each multiprocessor."""

    state_bytes: int = 128  # of the reducers that share a pass

    # Wide rows, with a state of over 8 bytes. It takes more arithmetic than a sum, which leaves
    # registers for fewer rows in flight.
    total_bytes: int = 64  # of states in a lane
    run_registers: int = 48  # replaces its namesake in `RunsTuning`

    table_width: int = 4  # wider rows are sorted instead, if the segments fit shared memory ...
    image_width: int = 8  # ... or wider than this, under a label image ...
    table_elements: int = 2**20  # ... unless the data is no larger than this
    threads: int = 512
    blocks: int = 2
    # The consecutive rows that a thread merges, and the strips of them that it has in flight, for
    # ids of one axis and for a label image.
    strips: tuple[tuple[int, int], ...] = ((2, 4), (4, 2))
    cache_bytes: int = 2**16  # of a table that cannot hold every segment
    max_copies: int = 64  # few segments are copied until they fill shared memory
    hot_keys: int = 64
    hot_replicas: int = 16
    hot_share: int = 8  # they take at most one part in this many of shared memory
    global_bytes: int = 2**20  # the global table is copied until it fills this much
    max_global_copies: int = 8

    median_chunk: int = 2048  # the most rows of a narrow segment that one warp takes
