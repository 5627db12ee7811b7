"""The reference is drawn from the docstrings, so each must say what every argument means."""

import inspect
import re
from importlib import import_module

import pytest


def undescribed(function):
    """The parameters that the docstring's text does not name in backticks. Examples don't count."""
    text = (function.__doc__ or "").partition(">>>")[0]
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", text))))
    return [name for name in inspect.signature(function).parameters if name not in named]


def functions(module):
    """Its public functions and its objects' methods, whether or not `__all__` lists them."""
    for name, value in vars(module).items():
        if name.startswith("_") or not getattr(value, "__module__", "").startswith("cupyops"):
            continue
        if inspect.isfunction(value):
            yield name, value
        elif not inspect.isclass(value):
            for attribute, method in inspect.getmembers(value, inspect.ismethod):
                if not attribute.startswith("_"):
                    yield f"{name}.{attribute}", method


@pytest.mark.parametrize("module", ["cupyops", "cupyops.ndimage", "cupyops.dask"])
def test_every_public_function_has_a_docstring_that_names_each_parameter(module):
    if module == "cupyops.dask":
        pytest.importorskip("distributed")
    found = dict(functions(import_module(module)))
    assert found
    assert [name for name, function in found.items() if not function.__doc__] == []
    assert {name: missing for name, f in found.items() if (missing := undescribed(f))} == {}


def test_a_parameter_that_is_only_a_word_or_only_in_an_example_is_undescribed():
    def shift(a, by, axis):
        """Moves `a[i]` by a step.

        >>> shift([1], 1, axis=0)  # `axis`
        """

    assert undescribed(shift) == ["by", "axis"]
