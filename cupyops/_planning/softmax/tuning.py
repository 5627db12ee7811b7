"""The thresholds and sizes by which the softmax planner chooses."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SoftmaxTuning:
    """The numbers were chosen on an H100 80GB HBM3.

    Thread counts and the sizes of coalesced runs and of tiles are powers of two.
    """

    # Small problems, which share one general kernel. These are estimates, not measurements.
    small_elements: int = 2**20  # a small problem has fewer elements in all
    small_column_ratio: int = 4  # times fewer across other axes, where the kernel is slower
    small_length: int = 8192  # max length of its lines, since a line gets at most one block
    small_threads: int = 512  # in a block
    small_blocks: int = 2  # max for each multiprocessor, unless groups are single threads

    threads: int = 256  # in a block, and in the largest group that keeps a line in registers
    chunk_bytes: int = 64  # of the main input, that a thread loads at a time
    chunk_items: int = 16  # max packs in such a chunk
    run_bytes: int = 64  # min contiguous bytes that a group reads with one instruction
    write_run_bytes: int = 256  # the same if there is an output and registers are not scarce
    peel_row_bytes: int = 256  # shorter rows use narrower packs instead of a head and a tail
    transpose_threads: int = 4  # of a warp, along the output's contiguous axis when transposing

    # Short rows and small slabs of columns, staged through shared memory if they are contiguous.
    stage_row_bytes: int = 768  # max size of a row that is not whole packs
    stage_slab_bytes: int = 16384  # max size of a slab
    stage_packed_row_bytes: int = 64  # max size of a row, or of a slab's row, that is whole packs
    stage_padding: float = 1.3  # 64-bit rows count as unpacked if a group pads them by this factor
    stage_bytes: int = 8192  # min input for a block
    stage_words: int = 24  # max 4-byte words for a thread
    stage_threads: int = 128

    # Lines kept in shared memory.
    slice_bytes: int = 65536  # max for a block, unless the cluster is already at its largest
    max_slice_bytes: int = 2**18  # beyond this, or the device's limit, lines are read twice
    cluster: int = 8
    shared_threads: int = 768  # target for each multiprocessor
    shared_registers: int = 64  # a thread is limited to this many if that raises occupancy
    heavy_registers: int = 80  # the same with two inputs, or 64-bit elements or offsets

    # Column tiles.
    min_column_bytes: int = 64  # a tile's width, if one of a cache line would not fit a cluster
    column_threads: int = 512  # target for each multiprocessor

    # Column tiles of rows that start between pack boundaries.
    peel_column_bytes: int = 2**24  # min size of the input
    peel_groups: int = 16  # packs across a tile, or twice as many if it is still small

    # Streamed lines: reductions, and lines too long for shared memory.
    stream_column_bytes: int = 512
    stream_chunks: int = 4  # max for a thread, unless the group is already at its largest
    max_chunks: int = 32  # for a thread; also bounds the rounding error of its running sum
    part_chunks: int = 8  # for a thread, when it sums a part of a line
    stream_blocks: int = 4  # lines are split if there are fewer blocks for each multiprocessor
