"""Setting and removing the hooks, on the real CuPy. None of this needs a GPU."""

import inspect
import pickle
import pkgutil
from contextlib import nullcontext, suppress
from itertools import product
from operator import attrgetter

import pytest

import cupyops
from tests.support.processes import python

cupy = pytest.importorskip("cupy", exc_type=ImportError)
special = pytest.importorskip("cupyx.scipy.special")
hooks = pytest.importorskip("cupyops._dropin.hooks")

PATHS = [hook.path for hook in hooks.HOOKS]
CALLABLES = [path.removesuffix(".__call__") for path in PATHS]


@pytest.fixture(autouse=True)
def _uninstall():
    yield
    cupyops.uninstall()


def state(path):
    """All that a hook could change about one function."""
    found = pkgutil.resolve_name(path)
    owner = pkgutil.resolve_name(path.rpartition(".")[0])
    details = [getattr(found, name, None) for name in ("__code__", "__kwdefaults__", "__wrapped__")]
    return id(owner), found, details


def snapshot():
    return {path: state(path) for path in PATHS}


def changed_since(before):
    return {path for path in PATHS if state(path) != before[path]}


def test_install_sets_every_hook_and_uninstall_restores_everything():
    before, members = snapshot(), dict(vars(cupy.ndarray))
    cupyops.install()
    assert changed_since(before) == set(PATHS)
    assert (cupyops.report().installed, cupyops.report().skipped) == (True, {})
    cupyops.uninstall()
    assert (changed_since(before), dict(vars(cupy.ndarray))) == (set(), members)
    assert not cupyops.report().installed


def test_a_second_install_or_uninstall_changes_nothing():
    before = snapshot()
    cupyops.install()
    installed = snapshot()
    cupyops.install()
    assert not changed_since(installed)
    cupyops.uninstall()
    cupyops.uninstall()
    assert not changed_since(before)


def test_indexing_false_leaves_subscripts_alone():
    before = snapshot()
    cupyops.install()
    cupyops.install(indexing=False)
    untouched = set(PATHS) - changed_since(before)
    assert untouched == {"cupy.ndarray.__getitem__", "cupy.ndarray.__setitem__"}


def test_a_with_block_restores_the_state_before_it():
    before = snapshot()
    with pytest.raises(KeyError), cupyops.install():
        raise KeyError
    assert not changed_since(before)
    cupyops.install(indexing=False)
    with cupyops.install():
        assert "__getitem__" in vars(cupy.ndarray)
    assert cupyops.report().installed
    assert "__getitem__" not in vars(cupy.ndarray)


def test_a_missing_hook_is_skipped_and_reported(monkeypatch):
    before = snapshot()
    gone = ["cupy.ndarray._renamed", "cupyx.moved.softmax"]
    extra = [hooks.HOOKS[-1]._replace(path=path) for path in gone]
    monkeypatch.setattr(hooks, "HOOKS", (*extra, *hooks.HOOKS))
    cupyops.install()
    assert list(cupyops.report().skipped) == gone
    assert "skipped cupy.ndarray._renamed" in str(cupyops.report())
    assert changed_since(before) == set(PATHS)


def test_another_librarys_patch_survives():
    def theirs(self, indices, axis=None, out=None):
        return "theirs"

    cupy.ndarray.take = theirs
    try:
        with cupyops.install():
            assert cupy.ndarray.take(None, 0) == "theirs"
            assert cupyops.report().passed == {"take": {"not a CuPy array": 1}}
        assert cupy.ndarray.take is theirs
    finally:
        del cupy.ndarray.take


def test_hooked_functions_keep_their_identity_signature_and_pickling():
    softmax, signature = special.softmax, inspect.signature(special.softmax)
    cupyops.install()
    assert special.softmax is softmax is pickle.loads(pickle.dumps(softmax))
    assert inspect.signature(softmax) == signature


@pytest.mark.parametrize("layer", [nullcontext, cupyops.profile])
def test_inspect_sees_through_every_hook(layer):
    questions = [inspect.getdoc, inspect.signature, inspect.getfullargspec, inspect.getsourcefile]
    questions += [inspect.getsourcelines, attrgetter("__name__"), attrgetter("__self__.name")]
    before = {}
    for path, ask in product(CALLABLES, questions):
        with suppress(TypeError, ValueError, AttributeError):  # compiled methods answer few
            before[path, ask] = ask(pkgutil.resolve_name(path))
    assert "ar" in before["cupy.unique", inspect.getfullargspec].args
    with cupyops.install(), layer():
        assert {(path, ask): ask(pkgutil.resolve_name(path)) for path, ask in before} == before


@pytest.mark.parametrize("layer", [nullcontext, cupyops.profile])
@pytest.mark.parametrize("pickler", ["pickle", "cloudpickle"])
def test_every_hook_pickles_as_a_reference_that_needs_no_cupyops(pickler, layer):
    dumps = pytest.importorskip(pickler).dumps
    paths = [*CALLABLES, "cupy.maximum.at"]
    with cupyops.install(), layer():
        pickles = {path: dumps(pkgutil.resolve_name(path)) for path in paths}
        for path, data in pickles.items():
            assert pickle.loads(data) == pkgutil.resolve_name(path), path
    for path, data in pickles.items():
        assert b"cupyops" not in data
        assert pickle.loads(data) == pkgutil.resolve_name(path), path


def test_a_stand_in_ufunc_passes_for_the_original():
    original = cupy.maximum
    cupyops.install()
    assert isinstance(cupy.maximum, cupy.ufunc)
    assert cupy.maximum == original != cupy.minimum
    assert {original: 1}[cupy.maximum] == 1
    assert (cupy.maximum.__doc__, cupy.maximum.types) == (original.__doc__, original.types)
    assert pickle.loads(pickle.dumps(cupy.maximum)).name == original.name


def test_a_ufunc_imported_under_one_install_has_the_hooks_of_the_next():
    with cupyops.install():
        exp = cupy.exp
    with cupyops.install(), pytest.raises((TypeError, cupy.cuda.runtime.CUDARuntimeError)):
        exp("not a number")
    assert cupyops.report().passed == {"exp": {"not a CuPy array": 1}}


def test_importing_changes_nothing_and_install_survives_without_cupy():
    program = (
        "import sys, cupyops; assert 'cupy' not in sys.modules;"
        "sys.modules['cupy'] = None; cupyops.install(); print(cupyops.report())"
    )
    assert "skipped cupy: it cannot be imported" in python("-c", program).stdout
