"""Analyses a year of daily temperatures with xarray. Cloud hides some, which are NaN."""

import cupy as cp
import numpy as np
import xarray as xr

from . import Driver

DAYS, LATITUDES, LONGITUDES = 365, 256, 512


def _temperatures(rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    field = 15 + 5 * rng.standard_normal((DAYS, LATITUDES, LONGITUDES), np.float32)
    field[::7, rng.random((LATITUDES, LONGITUDES)) < 0.3] = np.nan
    weights = np.cos(np.linspace(-1.5, 1.5, LATITUDES, dtype=np.float32))
    return field, weights


def _labelled(field: cp.ndarray) -> xr.DataArray:
    months = np.arange(len(field)) * 12 // len(field)
    return xr.DataArray(field, dims=("time", "lat", "lon"), coords={"month": ("time", months)})


def _anomalies(field: cp.ndarray, _: cp.ndarray) -> tuple[cp.ndarray, ...]:
    t = _labelled(field)
    anomalies = (t - t.mean("time")) / t.std("time")
    return anomalies.max("time").data, (anomalies**2).mean(("lat", "lon")).data


def _climatology(field: cp.ndarray, _: cp.ndarray) -> tuple[cp.ndarray, ...]:
    monthly = _labelled(field).groupby("month").mean("time")
    return (monthly.coarsen(lat=4, lon=4).mean().data,)


def _weighted_mean(field: cp.ndarray, weights: cp.ndarray) -> tuple[cp.ndarray, ...]:
    series = _labelled(field).weighted(xr.DataArray(weights, dims="lat")).mean(("lat", "lon"))
    return (series.data,)


DRIVERS = {
    "anomalies": Driver(_temperatures, _anomalies, 1e-3),
    "climatology": Driver(_temperatures, _climatology, 1e-4),
    "weighted mean": Driver(_temperatures, _weighted_mean, 1e-4),
}
