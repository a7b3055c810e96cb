PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench

run: .venv
	$(BIN)/afaray run

test: .venv
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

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
