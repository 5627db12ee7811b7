"""A pytest plugin that turns CuPy's memory pool off: it hides overruns from compute-sanitizer."""

import cupy

cupy.cuda.set_allocator(None)
