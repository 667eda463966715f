# Needs only make and Python 3.11 or later. `make PYTHON=python3.12 test` picks the interpreter for a new .venv.
PYTHON ?= $(shell for python in python3 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)
BIN := .venv/bin
INSTALLED := .venv/.installed
WITH_TORCH := .venv/.with-torch
# As pip does. Where Python may not write bytecode as it goes, every start would otherwise compile every import.
export UV_COMPILE_BYTECODE := 1
TORCH := torch==2.13.0
# The tests' build of torch cannot use a GPU, so where there is one the verifiers' benchmarks have their own.
TORCH_PYTHON ?= $(if $(shell command -v nvidia-smi),.venv/cuda/bin/python,$(BIN)/python)
TORCH_READY := $(if $(filter $(BIN)/python,$(TORCH_PYTHON)),$(WITH_TORCH),$(filter .venv/%,$(TORCH_PYTHON)))

.PHONY: test lint bench-audit bench-verifier bench-ranker demo bench-gate bench-recovery record-fixtures soak bench-limits bench-workspace bench-console bench-engine bench-scale

test: lint
	$(BIN)/pytest -n 2

lint: $(WITH_TORCH)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(INSTALLED)
	$(BIN)/replan demo

.PHONY: fuzz
fuzz: $(INSTALLED)
	@$(BIN)/python -m tests.fuzzing.fuzz $(ARGS)

.PHONY: docs
docs: $(INSTALLED)
	$(BIN)/python -m scripts.reference

record-fixtures: $(INSTALLED)
	$(BIN)/python -m tests.upgrades.record

# More problems may be named, as in `make bench-gate ARGS=mbpp.jsonl`.
bench-gate: $(INSTALLED)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[bench]'
	@$(BIN)/python -m benchmarks.gate $(ARGS)

bench-recovery: $(INSTALLED)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[bench]'
	$(BIN)/python -m benchmarks.recovery

# These take options, as in `make soak ARGS='--runs 100 --kills 10'` and `make bench-limits ARGS='large=2000'`.
soak: $(INSTALLED)
	@$(BIN)/python -m benchmarks.soak $(ARGS)

bench-audit: $(INSTALLED)
	@$(BIN)/python -m benchmarks.audit $(ARGS)

bench-scale: $(INSTALLED)
	@$(BIN)/python -m benchmarks.scale $(ARGS)

bench-limits: $(INSTALLED)
	@$(BIN)/python -m benchmarks.limits $(ARGS)

bench-workspace: $(INSTALLED)
	@$(BIN)/python -m benchmarks.workspace $(ARGS)

bench-verifier: $(TORCH_READY)
	@$(TORCH_PYTHON) -m benchmarks.verifier $(ARGS)

# It takes GSM8K's labelled solutions, as in `make bench-ranker ARGS=example_model_solutions.jsonl`.
bench-ranker: $(TORCH_READY)
	@$(TORCH_PYTHON) -m benchmarks.ranker $(ARGS)

# torch's usual build brings several GB of CUDA. TORCH_INDEX names an index of CPU builds, if pip knows of none.
$(WITH_TORCH): $(INSTALLED)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --no-compile \
		$(if $(TORCH_INDEX),--extra-index-url $(TORCH_INDEX)) '$(TORCH)+cpu' \
		|| echo "No CPU build of torch was found, so the usual one is used. TORCH_INDEX=URL says where to look."
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev,verifiers]'
	touch $@

.venv/cuda/bin/python: | $(BIN)/uv
	$(BIN)/uv venv --quiet --python $(BIN)/python .venv/cuda
	$(BIN)/uv pip install --quiet --python $@ --editable '.[verifiers]' || { rm -r .venv/cuda; false; }

.PHONY: bench-doors
bench-doors: $(INSTALLED)
	@$(BIN)/python -m benchmarks.doors $(ARGS)

.PHONY: bench-queries
bench-queries: $(INSTALLED)
	@$(BIN)/python -m benchmarks.queries $(ARGS)

bench-console: $(INSTALLED)
	@$(BIN)/python -m benchmarks.console $(ARGS)

bench-engine: $(INSTALLED) .venv/peers/.installed
	@$(BIN)/python -m benchmarks.engine --peers .venv/peers/bin/python $(ARGS)

# The peers are kept apart from our own dependencies.
.venv/peers/.installed: benchmarks/peers/requirements.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/peers
	$(BIN)/uv pip install --quiet --python .venv/peers/bin/python --requirement $<
	touch $@

$(INSTALLED): pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]'
	$(BIN)/python -m compileall -q replan
	touch $@

$(BIN)/uv:
	$(or $(PYTHON),$(error Python 3.11 or later was not found. Name it with PYTHON=PATH)) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
