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
COMPILERS := .cache/compilers
VERSIONS := lowest-cuda12 lowest-cuda13 newest-cuda12

ifdef PYTHON
  DEMO_PYTHON := $(PYTHON)
  TEST_PYTHON := $(PYTHON)
else
  DEMO_PYTHON := $(DEMO_ENV)/bin/python
  TEST_PYTHON := $(TEST_ENV)/bin/python
  demo: $(DEMO_ENV)/.ready
  test lint $(VERSIONS) torch sanitize memcheck racecheck: $(TEST_ENV)/.ready
  test: $(if $(LINUX),compilers)
endif

.PHONY: demo test lint versions $(VERSIONS) torch compilers sanitize memcheck racecheck
.DEFAULT_GOAL := demo

demo:
	$(DEMO_PYTHON) -m cupyops demo

test:
	$(TEST_PYTHON) -m pytest -n auto --dist loadgroup $(ARGS)

TOOLS = $(shell $(TEST_PYTHON) -c 'import sysconfig; print(sysconfig.get_path("scripts"))')
CXX_SOURCES := $(wildcard raw_kernels/*/*.cu* benchmarks/*.cu) \
               $(wildcard tests/support/*/*.h tests/support/*/*.cpp)

lint:
	$(TEST_PYTHON) -m ruff check .
	$(TEST_PYTHON) -m ruff format --check .
	$(TEST_PYTHON) -m mypy
	$(TOOLS)/lint-imports --no-cache
	$(TOOLS)/clang-format --dry-run --Werror $(CXX_SOURCES)

# ---- The lowest and the newest versions that pyproject.toml allows ----

UV = $(TEST_PYTHON) -m uv --quiet
VERSION_TESTS = tests/project/check_versions.py tests/dropin/test_install.py
# The host path does not depend on CUDA's version, so it runs with one of the two.
lowest-cuda12 newest-cuda12: VERSION_TESTS += \
  tests/project/test_dask.py tests/project/test_doc_examples.py \
  tests/indexing tests/masks tests/scatter tests/search tests/segments tests/softmax \
  tests/ndimage tests/sampling tests/selection tests/statistics

versions: $(VERSIONS)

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
# Keep this small: with 15 workers under one sanitizer, most stall for minutes in their first test.
SANITIZER_WORKERS ?= 3
SANITIZED ?= tests/kernels/test_edges.py tests/kernels/test_large_problem_paths.py \
             tests/gather_scatter/test_gather_scatter.py::test_partitioned_edges \
             tests/histograms/test_histogram.py::test_counters_of_one_byte_carry_into_their_neighbours \
             tests/masks/test_index_edges.py \
             tests/ndimage/test_measurements.py::test_labels_are_compared_exactly \
             tests/masks/test_nonzero.py::test_groups_on_either_side_of_the_positions_that_are_kept \
             tests/scatter/test_contention.py tests/scatter/test_sorts.py \
             tests/scatter/test_methods.py::test_sums_under_every_distribution \
             tests/sets/test_isin.py::test_any_sizes \
             tests/sets/test_unique.py::test_any_size_and_results \
             tests/sets/test_unique.py::test_close_integers_by_bitmap \
             tests/sets/test_unique.py::test_long_rows_are_compared_by_pieces \
             tests/sets/test_unique.py::test_wide_keys_are_sorted_by_a_prefix_and_again_if_many_tie \
             tests/sampling/test_methods.py \
             tests/selection/test_argmax.py::test_each_method_is_reached_and_finds_the_first \
             tests/selection/test_methods.py \
             tests/statistics/test_methods.py \
             tests/softmax/test_regimes.py::test_peeled_columns_write_each_element_and_no_other \
             tests/softmax/test_regimes.py::test_each_regime_is_reached_and_right_in_place

sanitize:
	$(MAKE) -j2 --keep-going --output-sync memcheck racecheck

# One file to a run: racecheck has stalled when a single run took them all.
memcheck racecheck:
	for tests in $(SANITIZED); do \
	  CUPYOPS_REQUIRE_GPU=1 $(SANITIZER) --tool $@ --error-exitcode 1 --print-limit 20 \
	    --target-processes all --kernel-name kns=cupyops_ --report-api-errors no \
	    $(TEST_PYTHON) -m pytest -q -p tests.support.unpooled -m gpu -n $(SANITIZER_WORKERS) \
	    $$tests $(ARGS) || exit; \
	done

# ---- Environments ----

$(DEMO_ENV)/.ready: pyproject.toml
	$(BASE_PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable '.$(GPU:%=[%])'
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
