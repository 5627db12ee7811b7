"""Fits scikit-learn's models to a table of samples, through the array API."""

import warnings

import cupy as cp
import numpy as np
import sklearn
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler

from . import Driver

SAMPLES, FEATURES, CLASSES = 500_000, 100, 5
_KEPT = slice(None, None, 101)  # the rows of a large result that are compared

sklearn.set_config(array_api_dispatch=True)
warnings.filterwarnings("ignore", category=ConvergenceWarning)  # the iterations are fixed


def _samples(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Classes that overlap, and whose centres have principal axes of distinct lengths."""
    labels = rng.integers(CLASSES, size=SAMPLES)
    centres = rng.standard_normal((CLASSES, FEATURES), np.float32)
    centres *= np.linspace(0.1, 0.4, CLASSES, dtype=np.float32)[:, None]
    x = rng.standard_normal((SAMPLES, FEATURES), np.float32)
    x += centres[labels]
    return x, labels


def _scale(x: cp.ndarray, _: cp.ndarray) -> tuple[cp.ndarray, ...]:
    return (StandardScaler().fit_transform(x)[_KEPT],)


def _project(x: cp.ndarray, _: cp.ndarray) -> tuple[cp.ndarray, ...]:
    model = PCA(CLASSES - 1, svd_solver="covariance_eigh")
    return model.fit_transform(x)[_KEPT], model.explained_variance_


def _discriminate(x: cp.ndarray, labels: cp.ndarray) -> tuple[cp.ndarray, ...]:
    return (LinearDiscriminantAnalysis().fit(x, labels).predict_proba(x)[_KEPT],)


def _regress(x: cp.ndarray, labels: cp.ndarray) -> tuple[cp.ndarray, ...]:
    return (LogisticRegression(max_iter=15).fit(x, labels).predict_proba(x)[_KEPT],)


def _points(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    centres = 4 * rng.standard_normal((CLASSES, 8))
    return (rng.standard_normal((SAMPLES, 8)) + centres[rng.integers(CLASSES, size=SAMPLES)],)


def _mix(x: cp.ndarray) -> tuple[cp.ndarray, ...]:
    model = GaussianMixture(
        CLASSES, init_params="random_from_data", max_iter=5, tol=0, random_state=0
    ).fit(x)
    return model.means_, model.weights_


DRIVERS = {
    "StandardScaler": Driver(_samples, _scale, 1e-3),
    "PCA": Driver(_samples, _project, 5e-3),
    "LDA": Driver(_samples, _discriminate, 5e-3),
    "LogisticRegression": Driver(_samples, _regress, 2e-2),  # its search amplifies rounding
    "GaussianMixture": Driver(_points, _mix, 1e-6),
}
