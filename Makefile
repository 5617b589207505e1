PYTHON ?= python3
# The release that is tested. The package itself accepts 2.11 and later: make test TORCH=torch
TORCH ?= torch==2.13.0
BIN = .venv/bin

.PHONY: demo test benchmark

demo: .venv/installed
	$(BIN)/earmark demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "$(TORCH)"
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
