PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# Pinned for the tests and benchmarks only, so that a CPU build can be picked from a local index.
TORCH ?= torch==2.13.0

.PHONY: demo demo-live test test-heavy test-all lint bench

demo: .venv/.base
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/demo.sh

demo-live: .venv/.base
	$(BIN)/python examples/live_demo.py

test: .venv/.test
	$(BIN)/python -m pytest -q

# The tests that start engines, servers and Chromium; see docs/architecture.md for what they need.
test-heavy: .venv/.engines
	$(BIN)/python -m pytest -q -m heavy

test-all: test test-heavy

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.bench .venv-nannyml/.ready
	$(BIN)/python -m compileall -q streamevals  # as an installed copy has it
	$(BIN)/python -m benchmarks $(ONLY)

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	@touch $@

.venv/.test .venv/.lint: .venv/.%: .venv/.base
	$(PIP) --editable ".[$*]"
	@touch $@

.venv/.engines: .venv/.test
	$(PIP) $(TORCH) --editable ".[dask,delta,iceberg,kafka,ray,river,spark,sql,torch,test-all]"
	@touch $@

.venv/.bench: .venv/.engines
	$(PIP) --editable ".[bench]"
	@touch $@

# Apart, since it brings a hundred packages and pins many. It imports statsmodels unasked.
.venv-nannyml/.ready:
	$(PYTHON) -m venv .venv-nannyml
	.venv-nannyml/bin/python -m pip install --quiet --disable-pip-version-check nannyml statsmodels
	@touch $@
