"""The tuned numbers of `unique` and `isin`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MembershipTuning:
    """Chosen on an H100 80GB HBM3."""

    build_items: int = 2
    probe_items: int = 4
    slots_per_key: tuple[int, int] = (4, 2)  # while the table stays in the L2, and beyond
    filter_bits: int = 8  # for each key
    min_filter_words: int = 256
    swap_ratio: int = 2  # of test elements to elements, from which the table holds the elements
    min_swapped: int = 2**16  # test elements that repay the extra launch
    waves: int = 64


@dataclass(frozen=True)
class HashingTuning:
    """Of `unique` by hashing. Chosen on an H100 80GB HBM3."""

    min_size: int = 2**18  # elements that repay an attempt
    array_percent: int = 25  # of the array's bytes that a table may take; then a sort is as fast
    l2_percent: int = 40  # that the first table may take
    load_percent: int = 50  # at which a table counts as full
    # Where a sort is short, filling a table only to give up would add too much to it.
    sampled_bytes: tuple[int, int] = (2**20, 2**27)  # so between these sizes a sample comes first
    sampled_tiles: int = 16
    in_flight_percent: int = 27  # of the slots: bounds the insertions that meet a full table
    max_probes: int = 128  # slots. At half load, a search this long is rarer than one in 10**10
    items: int = 4
    blocks_per_multiprocessor: int = 4  # all resident, as a late block would fill the table further


@dataclass(frozen=True)
class BitmapTuning:
    """Of `unique` by a bitmap. Chosen on an H100 80GB HBM3."""

    bits_per_byte: int = 2  # of the array, at most
    l2_percent: int = 40  # that the bitmap may take


@dataclass(frozen=True)
class OccurrenceTuning:
    """Of the pass that follows either. Chosen on an H100 80GB HBM3."""

    tally_entries: int = 4096


@dataclass(frozen=True)
class SortingTuning:
    """Of `unique` by sorting. Chosen on an H100 80GB HBM3."""

    min_ranged: int = 5 * 2**20  # elements that repay reading their range back
    spare_bits: int = 12  # of a prefix, beyond those that could number the keys
    min_saved_passes: int = 2  # that repay sorting the ties of a prefix
    max_ties: int = 64  # twice the repeats of a value that hashing leaves to the sort
    run_items: int = 4
    max_row: int = 128  # elements that one thread compares; longer rows are cut into pieces
    piece: int = 32
