# Needs only make and Python 3.11 or later. `make PYTHON=python3.12 test` picks the interpreter for a new .venv.
PYTHON ?= $(shell for python in python3 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: test lint demo bench-gate bench-recovery record-fixtures soak bench-limits

test: lint
	$(BIN)/pytest -n 2

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(INSTALLED)
	$(BIN)/replan demo

record-fixtures: $(INSTALLED)
	$(BIN)/python -m tests.upgrades.record

# More problems may be named, as in `make bench-gate ARGS=mbpp.jsonl`.
bench-gate: $(INSTALLED)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[bench]'
	@$(BIN)/python -m benchmarks.gate $(ARGS)

bench-recovery: $(INSTALLED)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[bench]'
	$(BIN)/python -m benchmarks.recovery

# Both take options, as in `make soak ARGS='--runs 100 --kills 10'` and `make bench-limits ARGS='large=2000'`.
soak: $(INSTALLED)
	@$(BIN)/python -m benchmarks.soak $(ARGS)

bench-limits: $(INSTALLED)
	@$(BIN)/python -m benchmarks.limits $(ARGS)

$(INSTALLED): pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]'
	touch $@

$(BIN)/uv:
	$(or $(PYTHON),$(error Python 3.11 or later was not found. Name it with PYTHON=PATH)) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
