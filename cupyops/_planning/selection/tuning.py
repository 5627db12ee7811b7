"""The tuned numbers of top_k, the partitions and the quantiles."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SelectTuning:
    """Chosen on an H100 80GB HBM3."""

    # Short lines
    thread_lengths: tuple[int, ...] = (8, 16, 32, 64, 128)  # of the lines that one thread sorts
    thread_bytes: int = 512  # max, of their keys and positions
    thread_k: int = 16  # max k at which several threads share a line that is longer than a warp
    list_items: int = 16  # that each of those sorts, while the warp has more lanes ...
    list_bytes: int = 128  # ... and the max size of their keys and positions

    # Radix select
    items: int = 16  # keys that a thread holds
    few_items: tuple[int, ...] = (4, 8)  # instead, if a warp's line has no more
    warp_bits: int = 8  # max bits in a digit
    block_bits: int = 11
    warp_tiles: tuple[int, int] = (2, 4)  # max in a warp's line: with few lines, and with many
    block_threads: tuple[int, ...] = (128, 256, 512, 1024)  # the least that holds the line is taken
    block_tiles: int = 8  # max with the common block, which many lines take over the largest
    resident_threads: int = 1024  # on a multiprocessor; registers are limited to allow them

    # Radix select over split lines
    split_length: int = 2**16  # longer lines are split if they are few
    line_multiprocessors: int = 2  # "few": more multiprocessors than this for each
    always_split: int = 2**20  # and longer lines always
    split_threads: int = 512
    split_blocks: int = 2  # for each multiprocessor
    kept_share: int = 4  # at most one element in so many is kept as a candidate

    # The best of each group
    min_group: int = 16  # elements
    group_bytes: int = 32  # of a row's group, for each thread
    group_share: int = 3  # the k chosen groups hold at most one element in so many
    grouped_length: int = 1024  # min length of a line
    chosen_slots: int = 2**14  # groups stop growing where k of them would hold more

    # Columns, copied to rows first
    transposed_length: int = 512  # longer ones repay that

    # Sorting
    max_ranks: int = 32  # a line is sorted if more are wanted of it
    sorted_side: int = 32  # a partition's side is sorted if it is no longer, as it is by CuPy
