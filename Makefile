PYTHON ?= python3
DEVICE ?= cpu
BIN := .venv/bin

.PHONY: run test lint smoke bench screenshots

run: .venv/.app
	$(BIN)/graphlearn-tui

test: .venv/.test
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The installed package, without extras and so on the latest torch, in an environment of its own.
# It is built from a copy, so that it can run beside the editable install.
smoke: | $(BIN)/python
	$(BIN)/python -m venv .venv/smoke
	rm -rf .venv/smoke/source && mkdir .venv/smoke/source && cp -R core tui pyproject.toml README.md LICENSE .venv/smoke/source
	.venv/smoke/bin/pip install --quiet --no-compile --upgrade --upgrade-strategy eager .venv/smoke/source
	.venv/smoke/bin/python -P tests/smoke.py

bench: .venv/.test
	$(BIN)/python -m tests.benchmarks --device $(DEVICE) $(ONLY)

screenshots: .venv/.test
	$(BIN)/python -m screenshots.make

$(BIN)/python:
	$(if $(shell $(PYTHON) -c 'import sys; print("ok" if sys.version_info >= (3, 14) else "")' 2>/dev/null),,\
	$(error Python 3.14 or later is required, and $(PYTHON) is not. Install it, or name it: make PYTHON=python3.14))
	$(PYTHON) -m venv .venv

.venv/.app: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e .
	touch $@

.venv/.test: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e ".[test]"
	touch $@ .venv/.app
