ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN = .venv/Scripts
else
PYTHON ?= python3
BIN = .venv/bin
endif
# The release that is tested. The package itself accepts 2.11 and later: make test TORCH=torch
TORCH ?= torch==2.13.0

.PHONY: demo test benchmark

demo: .venv/installed
	"$(BIN)/earmark" demo

test: .venv/installed-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/pytest" -n 2

benchmark: .venv/installed-dev
	"$(BIN)/python" -m benchmarks

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet "$(TORCH)"
	"$(BIN)/python" -m pip install --quiet --editable .
	echo done > $@

.venv/installed-dev: .venv/installed
	"$(BIN)/python" -m pip install --quiet --editable ".[dev]"
	echo done > $@
