"""The scatters that are timed under each distribution of indices. Reports need no CuPy for it."""

# Scatters to run under every distribution of indices. None may take over twice the uniform one.
SKEW_LIMIT = 2
SKEWED = (
    "scatter_add f16 (50257, 1024) n=131072 {}",
    "scatter_add f32 (100000, 128) n=2097152 {}",
    "scatter_add f32 (100000, 8) n=1048576 {}",
    "scatter_add f32 (1048576,) n=16777216 {}",
    "scatter_add f32 (1048576,) n=262144 {}",
    "scatter_add f32 (10000,) n=16777216 {}",
    "scatter_add f32 (256,) n=16777216 {}",
    "scatter_add f16 (1048576,) n=16777216 {}, accumulate",
    "scatter_add i64 (28000,) n=16777216 {}",
    "scatter_add i16 (1048576,) n=16777216 {}",
    "scatter_add i8 (1048576,) n=65536 {}",
    "scatter_multiply f32 (1048576,) n=16777216 {}",
)
DISTRIBUTIONS = ("uniform", "sorted", "zipf", "adjacent", "equal")
