"""Compaction and expansion: reads and writes by a condition, `nonzero`, `repeat` and `delete`."""
