"""The measurements of `scipy.ndimage`, with the shapes and dtypes of `cupyx.scipy.ndimage`."""

from typing import Any, TypeAlias

import numpy as np

from cupyops._core.dtypes import is_inexact
from cupyops._core.options import current
from cupyops._core.statistics import Name
from cupyops._ops.statistics.regions import centers, measure
from cupyops._runtime.devices import backends
from cupyops._runtime.intake import main_array, operand
from cupyops._runtime.tracing import Array

Position: TypeAlias = tuple[np.int64, ...]
Positions: TypeAlias = Position | list[Position]
# The input, the labels, the index, and whether they describe a single region.
_Arguments: TypeAlias = tuple[Array, Array, Array, bool]


def sum_labels(input: Any, labels: Any = None, index: Any = None) -> Array:
    """The sum of `input` over the region of each label in `index`, or 0 for a missing label.

    `labels` gives each pixel's label, and broadcasts with `input`. Without `index` there is one
    region, of the labels above zero; without `labels` it is the whole image.

    >>> sum_labels([[1, 2], [3, 4]], [[7, 7], [0, -2]], index=[-2, 7, 5])
    array([4., 3., 0.])
    """
    return _measured(_taken_in(input, labels, index), "sum")[0]


def mean(input: Any, labels: Any = None, index: Any = None) -> Array:
    """The mean of each region, in float64, or NaN for a missing label.

    `input`, `labels` and `index` are as in `sum_labels`.

    >>> mean([1, 2, 6], [1, 1, 2], index=[1, 2])
    array([1.5, 6. ])
    """
    return _measured(_taken_in(input, labels, index), "mean")[0]


def variance(input: Any, labels: Any = None, index: Any = None) -> Array:
    """The variance of each region, in float64, or NaN for a missing label.

    `input`, `labels` and `index` are as in `sum_labels`.

    >>> variance([1, 5, 6], [1, 1, 2], index=[1, 2])
    array([4., 0.])
    """
    return _measured(_taken_in(input, labels, index), "var")[0]


def standard_deviation(input: Any, labels: Any = None, index: Any = None) -> Array:
    """The square root of `variance`.

    `input`, `labels` and `index` are as in `sum_labels`.

    >>> standard_deviation([1, 5, 6], [1, 1, 2], index=[1, 2])
    array([2., 0.])
    """
    return _measured(_taken_in(input, labels, index), "std")[0]


def minimum(input: Any, labels: Any = None, index: Any = None) -> Array:
    """The least value of each region, or 0 for a missing label.

    `input`, `labels` and `index` are as in `sum_labels`.

    >>> minimum([5, 1, 6], [1, 1, 2], index=[1, 2])
    array([1, 6])
    """
    return _measured(_taken_in(input, labels, index), "min")[0]


def maximum(input: Any, labels: Any = None, index: Any = None) -> Array:
    """The greatest value of each region, or 0 for a missing label.

    `input`, `labels` and `index` are as in `sum_labels`.

    >>> maximum([5, 1, 6], [1, 1, 2], index=[1, 2])
    array([5, 6])
    """
    return _measured(_taken_in(input, labels, index), "max")[0]


def median(input: Any, labels: Any = None, index: Any = None) -> Array:
    """The median of each region, or NaN for a missing label. That of integers is float64.

    `input`, `labels` and `index` are as in `sum_labels`.

    >>> median([5, 2, 6], [1, 1, 2], index=[1, 2])
    array([3.5, 6. ])
    """
    return _measured(_taken_in(input, labels, index), "median")[0]


def minimum_position(input: Any, labels: Any = None, index: Any = None) -> Positions:
    """The coordinates of each region's first minimum, as a tuple on the host. Synchronises.

    `input`, `labels` and `index` are as in `sum_labels`.

    >>> minimum_position([[5, 1], [6, 1]]) == (0, 1)
    True
    """
    arguments = _taken_in(input, labels, index)
    return _coordinates(_measured(arguments, "argmin")[0], arguments[0])


def maximum_position(input: Any, labels: Any = None, index: Any = None) -> Positions:
    """The coordinates of each region's first maximum, as a tuple on the host. Synchronises.

    `input`, `labels` and `index` are as in `sum_labels`.

    >>> maximum_position([[5, 1], [6, 1]], [[1, 2], [1, 2]], index=[1, 2]) == [(1, 0), (0, 1)]
    True
    """
    arguments = _taken_in(input, labels, index)
    return _coordinates(_measured(arguments, "argmax")[0], arguments[0])


def extrema(
    input: Any, labels: Any = None, index: Any = None
) -> tuple[Array, Array, Positions, Positions]:
    """The minima, the maxima and the positions of both, from one read of `input`. Synchronises.

    `input`, `labels` and `index` are as in `sum_labels`.

    >>> extrema([5, 1, 6]) == (1, 6, (1,), (2,))
    True
    """
    arguments = _taken_in(input, labels, index)
    low, high, at_low, at_high = _measured(arguments, "min", "max", "argmin", "argmax")
    return low, high, _coordinates(at_low, arguments[0]), _coordinates(at_high, arguments[0])


def center_of_mass(
    input: Any, labels: Any = None, index: Any = None
) -> tuple[Array, ...] | list[Array]:
    """The mean of each region's coordinates, weighted by `input`, in float64.

    An array `index` gives a list with an array for each region. One region gives a tuple.

    `input`, `labels` and `index` are as in `sum_labels`.

    >>> center_of_mass([[1, 3], [0, 2]], [[1, 1], [2, 2]], index=[1, 2])
    [array([0.  , 0.75]), array([1., 1.])]
    """
    result = centers(*_taken_in(input, labels, index)[:3], current().deterministic)
    on_host = type(result) is np.ndarray
    rows = list(result) if on_host else backends[result.data.device_id].rows(result)
    return rows if result.ndim > 1 else tuple(rows)


def _taken_in(input: Any, labels: Any, index: Any) -> _Arguments:
    input = main_array(input, "input")
    if labels is None:
        return input, None, None, True
    labels = operand(labels, "labels")
    if index is None:
        return input, labels, None, True
    # A Python float is compared in the dtype of the labels, as NumPy's `==` does.
    dtype = labels.dtype if type(index) is float and is_inexact(labels.dtype) else None
    return input, labels, operand(index, "index", dtype), np.isscalar(index)


def _measured(arguments: _Arguments, *names: Name) -> tuple[Array, ...]:
    results: tuple[Array, ...] = measure(*arguments, names, current().deterministic)
    return results


def _coordinates(positions: Array, image: Array) -> Positions:
    """Of flat positions in the image."""
    if type(image) is not np.ndarray:
        backend = backends[positions.data.device_id]
        with backend.made_current():
            address, stream = positions.data.ptr, backend.stream() or 0
            positions = backend.download(address, positions.shape, positions.dtype, stream)
    remaining, along = np.ravel(positions), list[Any]()
    for extent in reversed(image.shape):
        remaining, coordinate = np.divmod(remaining, max(extent, 1))
        along.append(coordinate)
    tuples: list[Position] = (
        list(zip(*reversed(along), strict=True)) if along else [()] * remaining.size
    )
    return tuples if positions.ndim else tuples[0]
