PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
# Libraries are compiled as they are imported: pip would spend longer on them than the whole demo takes.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint speed

demo: .venv/installed
	@$(BIN)/speechrig run scenarios/demo
	@echo "From this checkout, the lab is: $(BIN)/speechrig lab"

test: .venv/installed-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

speed: .venv/installed-dev
	$(BIN)/python -m tests.benchmarks

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "speechrig needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[pesq]'
	@touch $@

.venv/installed-dev: .venv/installed
	$(PIP) --editable '.[pesq,dev]'
	-@$(BIN)/python -W ignore -m compileall -qq -j 0 -x '/tests?/' .venv/lib
	@touch $@
