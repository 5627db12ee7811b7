"""However the package is installed, it finds its kernels and runs them."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests.support.compilers import require
from tests.support.processes import ROOT
from tests.support.simulator import build

pytestmark = [pytest.mark.sim, pytest.mark.xdist_group("packaging")]

# Run with no site-packages, so that the only cupyops in sight is the one under test.
PROBE = """
import json, site, sys
site.addsitedir(sys.argv[1])
import numpy as np
import cupyops
from cupyops._runtime.source import kernel_folder
from tests.support.simulator import SimBackend
from tests.support.specs import SIM32

table = SimBackend(SIM32).upload(np.array([10, 20, 30]))
print(json.dumps({
    "package": cupyops.__file__,
    "folder": str(kernel_folder()),
    "kernels": sorted(path.name for path in kernel_folder().rglob("*.cu*")),
    "taken": cupyops.take(table, [2, 0]).host.tolist(),
    "on host": cupyops.softmax([1.0, 1.0]).tolist(),
}))
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python(*arguments, **options):
    return run(sys.executable, *arguments, **options)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository of its own with the files that git does not ignore."""
    require((ROOT / ".git").exists() and shutil.which("git"), "a git checkout")
    copy = tmp_path_factory.mktemp("checkout")
    names = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), names.splitlines()):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    settings = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--message", "Copy"]):
        run("git", *settings, *command, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def dist(checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    python("-m", "build", "--no-isolation", "--sdist", "--wheel", "--outdir", folder, checkout)
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz"))}


def install(site, *what):
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir", "--no-compile"]
    python("-m", "pip", "install", *offline, "--target", site, *what)
    return site


def assert_runs(site, home, tmp_path):
    """With `site` as its site-packages, Python must use the package and the kernels in `home`."""
    others = tmp_path / "others"
    others.mkdir()
    for folder in (Path(np.__file__).parent, Path(ml_dtypes.__file__).parent, ROOT / "tests"):
        (others / folder.name).symlink_to(folder)
    variables = {**os.environ, "PYTHONPATH": str(others), "CUPYOPS_SIM_CACHE": str(build.CACHE)}
    found = json.loads(python("-S", "-c", PROBE, site, cwd=tmp_path, env=variables))
    assert Path(found.pop("package")).is_relative_to(home)
    assert Path(found.pop("folder")).is_relative_to(home)
    kernels = sorted(path.name for path in (ROOT / "raw_kernels").rglob("*.cu*"))
    assert found == {"kernels": kernels, "taken": [30, 10], "on host": [0.5, 0.5]}


@pytest.mark.parametrize("kind", ["wheel", "sdist"])
def test_a_distribution(dist, kind, tmp_path):
    site = install(tmp_path / "site", dist[kind])
    assert_runs(site, site, tmp_path)


def test_a_git_url(checkout, tmp_path):
    site = install(tmp_path / "site", f"git+{checkout.as_uri()}")
    assert_runs(site, site, tmp_path)


def test_an_editable_install(checkout, tmp_path):
    assert_runs(install(tmp_path / "site", "--editable", checkout), checkout, tmp_path)


def test_a_bare_checkout(checkout, tmp_path):
    assert_runs(checkout, checkout, tmp_path)


def test_the_wheel_holds_the_whole_package_and_claims_one_name(checkout, dist):
    with zipfile.ZipFile(dist["wheel"]) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    modules = {path.relative_to(checkout).as_posix() for path in checkout.glob("cupyops/**/*.py")}
    assert {*modules, "cupyops/py.typed"} <= names
    assert {name.partition("/")[0] for name in names} == {"cupyops"}


def test_the_sdist_can_be_tested(dist):
    with tarfile.open(dist["sdist"]) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    support = {"tests/support/simulator/shim.h", "tests/support/hip_stub/runtime.cpp"}
    assert {"Makefile", "tests/conftest.py", *support} <= names
