"""The tuned numbers of the sorts of lines."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LineSortTuning:
    """Chosen on an H200."""

    # Network
    network_items: int = 32  # for a thread, at most ...
    network_bytes: int = 256  # ... and their size
    network_threads: int = 128  # at least
    small_items: int = 8  # instead, where the lines are too few for those ...
    small_threads: int = 256
    min_filled: int = 2**19  # ... as they have fewer elements than this
    network_registers: int = 64  # at least, for a thread; otherwise twice what its items take

    # Columns
    columns: int = 8  # that a tile should span
    min_columns: int = 4  # with fewer in a tile, they are copied to rows first ...
    max_strided: int = 2**18  # ... unless there are at most so many elements
    column_items: int = 64  # or they are merged, and no longer than this

    # Merge sort
    merge_items: int = 11  # for a thread, at most ...
    merge_bytes: int = 112  # ... and their size
    max_merged: int = 2**20  # items that a radix sort could take

    # Radix sort
    digit_bits: int = 8
    radix_threads: int = 256
    radix_blocks: int = 2  # on a multiprocessor
    radix_items: int = 48  # for a thread, at most ...
    radix_bytes: int = 256  # ... and their size
    few_radix_items: int = 16  # instead, if larger tiles would leave multiprocessors idle
    look_back: int = 4  # earlier tiles that are read at once
    count_items: int = 16  # for a thread, in flight
    count_blocks: int = 4  # for each multiprocessor
