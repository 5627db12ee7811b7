"""Plans `unique` and `isin`.

Methods:

  hashing     `unique` tries it first on a long real array, unless a sample finds too few repeats,
              and then sorts the distinct values. After an overflow, the repeats seen so far choose
              a larger table or a sort.
  bitmap      After that, integers in a narrow range. The prefix sums of the bitmap's bits are the
              values' ranks.
  sort        The rest, by primitives/lines_sort. Millions of real values go by only the bits that
              vary. Wide keys that a sample shows far apart are sorted by a prefix, and then within
              its ties; too many ties mean sorting again. Long rows are first replaced by the ranks
              of their pieces.
"""
