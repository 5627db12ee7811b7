"""The tuned numbers of the line reducer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReduceTuning:
    """Chosen on an H100 80GB HBM3."""

    threads: int = 256
    bytes_in_flight: int = 64  # that a thread loads at a time ...
    short_bytes_in_flight: int = 32  # ... or this many, if it has few to load in all
    max_items: int = 8
    short_row_bytes: int = 128
    short_row_repeat: int = 2  # rows for a thread, where a row has too many units for half batches
    peeled_packs: int = 12  # in a row, at least
    unrolled_input_bytes: int = 2**23  # min that repay a kernel for one length of row
    unrolled_length: int = 48  # max of such a row
    row_batches: int = 2  # for a thread, unless the device would be left idle
    column_batches: int = 32  # likewise
    row_lanes: int = 4  # min threads along a row that gives each a whole batch
    column_groups: int = 32  # min threads across neighbouring columns ...
    narrow_tile_bytes: int = 128  # ... or as many as read this much, if scratch is short
    column_pack: int = 8  # max columns for a thread
    column_load_bytes: int = 8  # that it should read of them, even if that takes more states ...
    column_state_bytes: int = 32  # ... than these, up to twice as many
    blocks: int = 16  # lines are split if there are fewer blocks for each multiprocessor
    packed_column_blocks: int = 4  # the same where threads take packs of columns
    unsplit_batches: int = 8  # max for a thread, where a line could be split
    part_batches: int = 1  # min for a thread in a part of a line
    bytes_per_scratch_byte: int = 128  # of the input, at least
