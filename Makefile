# Each target makes the virtual environment that it needs. Name an interpreter, as in
# `make test PYTHON=python`, to use that one as it is and install nothing.

# The extra that fits: cuda13, cuda12, rocm, or nothing. CUDA 13 needs driver 580, and that no card
# is older than sm_75.
query = nvidia-smi --query-gpu=$(1) --format=csv,noheader 2>/dev/null
DRIVER := $(shell $(call query,driver_version) | sed -n '1s/^\([0-9][0-9]*\)\..*/\1/p')
ifneq ($(DRIVER),)
  OLD_CARDS := $(shell $(call query,compute_cap) | grep -E '^([0-6]\.|7\.[0-4])')
  GPU := $(shell [ $(DRIVER) -ge 580 ] && [ -z '$(OLD_CARDS)' ] && echo cuda13 || echo cuda12)
else ifneq ($(wildcard /dev/kfd),)
  GPU := rocm
else
  GPU :=
endif

# With no GPU the tests still import CuPy and compile kernels, wherever there are wheels for that.
LINUX := $(filter Linux,$(shell uname -s))
TEST_GPU := $(or $(GPU),$(if $(LINUX),cuda13))

BASE_PYTHON ?= python3
DEMO_ENV := .venv-demo$(GPU:%=-%)
TEST_ENV := .venv-test$(TEST_GPU:%=-%)
DOCS_ENV := .venv-docs
COMPILERS := .cache/compilers
VERSIONS := lowest-cuda12 lowest-cuda13 newest-cuda12
PYTHONS := python3.11 python3.12 python3.13 python3.14

ifdef PYTHON
  DEMO_PYTHON := $(PYTHON)
  TEST_PYTHON := $(PYTHON)
  DOCS_PYTHON := $(PYTHON)
else
  DEMO_PYTHON := $(DEMO_ENV)/bin/python
  TEST_PYTHON := $(TEST_ENV)/bin/python
  DOCS_PYTHON := $(DOCS_ENV)/bin/python
  demo: $(DEMO_ENV)/.ready
  docs: $(DOCS_ENV)/.ready
  test lint $(VERSIONS) $(PYTHONS) torch sanitize memcheck racecheck: $(TEST_ENV)/.ready
  test: $(if $(LINUX),compilers)
endif

.PHONY: demo docs test lint versions $(VERSIONS) $(PYTHONS) torch compilers sanitize memcheck racecheck
.DEFAULT_GOAL := demo

demo:
	$(DEMO_PYTHON) -m cupyops demo

test:
	$(TEST_PYTHON) -m pytest -n auto --dist loadgroup $(ARGS)

# The site, in build/site. A broken link or anchor fails it.
docs:
	$(DOCS_PYTHON) -m mkdocs build

TOOLS = $(shell $(TEST_PYTHON) -c 'import sysconfig; print(sysconfig.get_path("scripts"))')
CXX_SOURCES := $(wildcard raw_kernels/*/*.cu* benchmarks/*.cu tests/*/*.cu) \
               $(wildcard tests/support/*/*.h tests/support/*/*.cpp)

lint:
	$(TEST_PYTHON) -m ruff check .
	$(TEST_PYTHON) -m ruff format --check .
	$(TEST_PYTHON) -m mypy
	$(TOOLS)/lint-imports --no-cache
	$(TOOLS)/clang-format --dry-run --Werror $(CXX_SOURCES)
	@# A kernel file may include from common/, its own folder and, unless it is in common/, primitives/.
	! grep '#include' raw_kernels/*/*.cu* | grep -Ev '^raw_kernels/([a-z_]+)/[^"]*"(common|primitives|\1)/'
	! grep '#include "primitives/' raw_kernels/common/*.cu*

# ---- The lowest and the newest versions that pyproject.toml allows ----

UV = $(TEST_PYTHON) -m uv --quiet
VERSION_TESTS = tests/project/check_versions.py tests/dropin/test_install.py
# The host path does not depend on CUDA's version, so it runs with one of the two.
lowest-cuda12 newest-cuda12: VERSION_TESTS += \
  tests/project/test_dask.py tests/project/test_doc_examples.py \
  tests/indexing tests/masks tests/scatter tests/search tests/segments tests/softmax \
  tests/reductions tests/sampling tests/selection tests/statistics

versions: $(VERSIONS) $(PYTHONS)

# `fuse` depends on each Python's syntax tree and compiler.
$(PYTHONS):
	micromamba create --yes --quiet --prefix $(abspath .venv-$@) \
	  --override-channels --channel conda-forge $(subst python,python=,$@)
	$(UV) pip install --python .venv-$@/bin/python numpy ml_dtypes cloudpickle hypothesis pytest \
	  cupy-cuda13x
	.venv-$@/bin/python -m pytest -q -m 'not (sim or gpu)' tests/fusion $(ARGS)

$(VERSIONS):
	$(UV) venv --clear --python $(TEST_PYTHON) .venv-$@
	$(UV) pip compile pyproject.toml --python .venv-$@ --output-file .venv-$@/pins.txt \
	  --resolution $(if $(filter lowest-%,$@),lowest-direct,highest) \
	  --extra $(lastword $(subst -, ,$@)) --extra dask
	$(UV) pip install --python .venv-$@ --requirement .venv-$@/pins.txt \
	  hypothesis pytest pytest-xdist scipy
	.venv-$@/bin/python -m pytest -q -m 'not (sim or gpu or nvrtc or hiprtc)' $(VERSION_TESTS) $(ARGS)

# ---- compute-sanitizer, on our kernels only, with the memory pool off ----

SANITIZER ?= compute-sanitizer
SANITIZED ?= -m 'gpu and sanitized' $(shell grep -rl --include='test_*.py' mark.sanitized tests)
# Each process has a sanitizer of its own: pytest-xdist's workers stall when they share one.
SANITIZER_WORKERS ?= 12

sanitize:
	$(MAKE) -j1 --keep-going memcheck racecheck

memcheck racecheck:
	seq $(SANITIZER_WORKERS) | CUPYOPS_REQUIRE_GPU=1 xargs -P 0 -I SHARD \
	  $(SANITIZER) --tool $@ --error-exitcode 1 --print-limit 20 \
	    --target-processes all --kernel-name kns=cupyops_ --report-api-errors no \
	    $(TEST_PYTHON) -m pytest -q -p tests.support.unpooled -p tests.support.shards \
	    --shard SHARD/$(SANITIZER_WORKERS) -m gpu $(SANITIZED) $(ARGS)

# ---- Environments ----

$(DEMO_ENV)/.ready: pyproject.toml
	$(BASE_PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable '.$(GPU:%=[%])'
	touch $@

$(DOCS_ENV)/.ready: pyproject.toml
	$(BASE_PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable '.[docs]'
	touch $@

comma := ,
$(TEST_ENV)/.ready: pyproject.toml
	$(BASE_PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable '.[test$(TEST_GPU:%=$(comma)%)]'
	touch $@

# For the tests that pass PyTorch tensors. Where pip finds no CPU build, this takes gigabytes.
torch:
	$(TEST_PYTHON) -m pip install --quiet torch==2.13.0

# What the environment lacks. It stays outside, or the wrong CuPy or NVRTC could be loaded.
compilers: $(COMPILERS)/.nvidia-$(TEST_GPU) \
           $(if $(shell command -v micromamba),$(COMPILERS)/.hip $(COMPILERS)/.cupy-rocm)

$(COMPILERS)/.nvidia-$(TEST_GPU): | $(TEST_ENV)/.ready
	rm -f $(COMPILERS)/.nvidia-*
	$(TEST_ENV)/bin/python -m pip install --quiet --upgrade --target $(COMPILERS) \
	  nvidia-cuda-nvdisasm \
	  $(if $(filter cuda12,$(TEST_GPU)),,nvidia-cuda-nvrtc-cu12 nvidia-cuda-runtime-cu12) \
	  $(if $(filter cuda13,$(TEST_GPU)),,'nvidia-cuda-nvrtc==13.*' 'nvidia-cuda-runtime==13.*')
	touch $@

$(COMPILERS)/.hip:
	micromamba create --yes --quiet --prefix $(abspath $(COMPILERS))/hip \
	  --override-channels --channel conda-forge hip-runtime-amd=6.3.3 llvm-tools=19
	touch $@

# Made again with the environment, as the wheel fits one version of Python.
$(COMPILERS)/.cupy-rocm: $(TEST_ENV)/.ready
	rm -rf $(COMPILERS)/cupy-rocm
	$(TEST_ENV)/bin/python -m pip install --quiet --no-deps --target $(COMPILERS)/cupy-rocm \
	  'cupy-rocm-7-0==14.*'
	touch $@
