"""Runs pytest with whole installed packages rewritten, and prints how many sites were reached.

python -m tests.fusion.rewritten_packages scipy.stats,dask --pyargs scipy.stats.tests.test_rank
"""

import gc
import sys
from importlib.machinery import PathFinder, SourceFileLoader

import pytest

from cupyops._fusion import variants
from cupyops._fusion.importing import FusingLoader
from cupyops._fusion.syntax import sites


class Finder:
    def __init__(self, packages):
        self.prefixes = tuple(f"{each}." for each in packages)

    def find_spec(self, name, path, target=None):
        spec = f"{name}.".startswith(self.prefixes) and PathFinder.find_spec(name, path, target)
        if spec and type(spec.loader) is SourceFileLoader:
            spec.loader = FusingLoader(name, spec.origin)
        return spec or None


if __name__ == "__main__":
    sites.enable()
    finder = Finder(sys.argv[1].split(","))
    sys.meta_path.insert(0, finder)
    for name in [name for name in sys.modules if f"{name}.".startswith(finder.prefixes)]:
        del sys.modules[name]
    status = pytest.main(["-q", "-c", "/dev/null", "-p", "no:cacheprovider", *sys.argv[2:]])
    gc.unfreeze()
    kinds = [type(each) for each in gc.get_objects()]
    print(f"{kinds.count(variants.Variants)} of {kinds.count(sites.Site)} sites looked at values")
    sys.exit(status)
