PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest
PYTEST := pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: run test test-long test-all test-lowest lint docs bench

run: .venv
	$(BIN)/afaray run

test: .venv
	$(BIN)/$(PYTEST) -m "not long and not slow"

test-long: .venv
	$(BIN)/$(PYTEST) -m "long and not slow"

test-all: .venv
	$(BIN)/$(PYTEST)

# `make test-lowest ONLY=tests/report` runs some of the tests.
test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/$(PYTEST) -m "not slow" $(ONLY)

lint: .venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes build/manual/index.html. A broken link is an error.
docs: .venv
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

# `make bench ONLY="engine quickstart"` runs some of the benchmarks.
bench: .venv
	$(BIN)/python -m tests.benchmarks $(ONLY)

# The stamp is written last, so that an install that was cut short starts again.
.venv: .venv/installed ;

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

$(LOWEST)/installed: pyproject.toml tests/lowest.py
	$(PYTHON) -m venv $(LOWEST)
	$(PYTHON) tests/lowest.py >$(LOWEST)/constraints.txt
	$(LOWEST)/bin/pip install --quiet --constraint $(LOWEST)/constraints.txt --editable ".[test]"
	touch $@
