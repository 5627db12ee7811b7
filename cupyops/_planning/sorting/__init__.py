"""Plans `sort`, `argsort` and `lexsort`, on the sorts of primitives/lines_sort."""
