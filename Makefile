PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: run test test-all lint bench

run: .venv
	$(BIN)/afaray run

test: .venv
	$(PYTEST) -m "not slow"

test-all: .venv
	$(PYTEST)

lint: .venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make bench ONLY="engine quickstart"` measures some of the goals.
bench: .venv
	$(BIN)/python -m tests.benchmarks $(ONLY)

# The stamp is written last, so that an install that was cut short starts again.
.venv: .venv/installed ;

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
