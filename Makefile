ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN = .venv/Scripts
else
PYTHON ?= python3
BIN = .venv/bin
endif
# The release that is tested. The package itself accepts 2.11 and later: make test TORCH=torch
TORCH ?= torch==2.16.0

.PHONY: demo test benchmark

demo: .venv/installed
	"$(BIN)/earmark" demo

test: .venv/installed-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/pytest" -n 2

benchmark: .venv/installed-peers
	"$(BIN)/python" -m benchmarks

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet "$(TORCH)"
	"$(BIN)/python" -m pip install --quiet --editable .
	echo done > $@

.venv/installed-dev: .venv/installed
	"$(BIN)/python" -m pip install --quiet --editable ".[dev]"
	echo done > $@

# audiomentations works with today's soxr and librosa, but its declared bounds would replace them with old ones.
.venv/installed-peers: .venv/installed-dev
	"$(BIN)/python" -m pip install --quiet --no-deps audiomentations numpy-audio-limiter numpy-minmax numpy-rms python-stretch
	echo done > $@
