"""Calls of other people's libraries, through their public interfaces, in a module for each library.

A workload is named "library: call". Its module has it in `DRIVERS`, under the call's name.
"""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

CALLS = {
    "scikit-learn": ("StandardScaler", "PCA", "LDA", "LogisticRegression", "GaussianMixture"),
    "scipy.stats": ("rankdata", "moments", "ttest_ind"),
    "xarray": ("anomalies", "climatology", "weighted mean"),
    "cupyx.scipy": ("structural similarity", "stripe removal", "welch"),
    "sigpy": ("SenseRecon", "TotalVariationRecon"),
    "pylops": ("post-stack inversion", "sparse deconvolution"),
}
NAMES = tuple(f"{library}: {call}" for library, calls in CALLS.items() for call in calls)

# What the libraries read as they are imported.
ENVIRONMENT = {"SCIPY_ARRAY_API": "1", "JAX_PYLOPS": "0"}


class Driver(NamedTuple):
    """Has the parts of a program's module. Its sizes are the same in every run."""

    make: Callable[[np.random.Generator], tuple[np.ndarray, ...]]
    run: Callable[..., tuple[Any, ...]]
    TOLERANCE: float

    @staticmethod
    def vary(_: int, *data: np.ndarray) -> tuple[np.ndarray, ...]:
        return data


def library_of(name: str) -> str:
    return name.partition(": ")[0]


def load(name: str) -> Driver:
    library, _, call = name.partition(": ")
    module = "with_" + library.replace("-", "_").replace(".", "_")
    return importlib.import_module(f".{module}", __name__).DRIVERS[call]
