"""The names of calls that may belong to a region. A site checks what each really calls."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Functions and methods whose work may be fused.
FUSED = _words(
    """
    add subtract multiply divide true_divide floor_divide remainder mod fmod power float_power
    negative positive reciprocal abs absolute fabs sign signbit copysign conj conjugate
    sqrt cbrt square exp exp2 expm1 log log2 log10 log1p logaddexp logaddexp2 hypot
    sin cos tan arcsin arccos arctan arctan2 asin acos atan atan2 deg2rad rad2deg radians degrees
    sinh cosh tanh arcsinh arccosh arctanh asinh acosh atanh floor ceil trunc rint fix round around
    maximum minimum fmax fmin isnan isinf isfinite where clip astype copy take roll
    equal not_equal less less_equal greater greater_equal
    logical_and logical_or logical_xor logical_not
    bitwise_and bitwise_or bitwise_xor bitwise_not invert left_shift right_shift
    sum prod mean var std max min amax amin ptp any all count_nonzero norm
    nansum nanprod nanmean nanvar nanstd
    """
)

# Methods that give a view of an array, or else a copy that nothing can tell from one.
VIEWS = _words("reshape ravel squeeze swapaxes transpose")

# Python's own functions of numbers, which a site can work out ahead of the arrays.
BUILTINS = _words("abs all any bool complex float int len max min pow round sum")
SCALAR_TYPES = _words(
    "float16 float32 float64 complex64 complex128 int8 int16 int32 int64 uint8 uint16 uint32 uint64"
)

# Reading one of these from something other than an array seldom gives an array. `self.T` may.
ARRAY_ATTRIBUTES = _words("shape size ndim dtype")
