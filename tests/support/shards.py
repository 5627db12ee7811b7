"""A pytest plugin: with `--shard 2/12`, a process runs the second of every twelve tests."""

import pytest


def pytest_addoption(parser):
    parser.addoption("--shard", default="1/1", help="NUMBER/COUNT: this process's share of tests")


@pytest.hookimpl(trylast=True)  # after -m and -k
def pytest_collection_modifyitems(config, items):
    number, count = map(int, config.getoption("shard").split("/"))
    # With more shards than tests, one is repeated: pytest fails when it has nothing to run.
    items[:] = items[number - 1 :: count] or items[:1]
