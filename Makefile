PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
KERNEL_TESTS := $(addprefix tests/,core data discrete inputs likelihood regression simulation statistics time_series)

.PHONY: run test system bounds versions lint openapi bench

run: $(VENV)/.run
	$(BIN)/estimand serve $(ARGS)

test: $(VENV)/.test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile $(ARGS)

# The tests that need PostgreSQL, Dask, Chromium or Node, or that take long.
system: $(VENV)/.dev
	$(BIN)/python -m pytest -q -m system $(ARGS)

# The kernels check no bounds of their own accord. Compiled with checks, they need a cache of their own.
bounds: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(VENV)/bounds $(BIN)/python -m pytest -q $(KERNEL_TESTS)

# The server, at the lowest versions that pyproject.toml allows and on the newest Python.
versions: $(VENV)/.dev
	$(BIN)/python -m tests.versions

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: $(VENV)/.run
	$(BIN)/estimand openapi > openapi/openapi.json

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[images]'
	touch $@

$(VENV)/.test $(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
