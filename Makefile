PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := setup.py $(shell find pymr -name '*.pyx' -o -name '*.pxd')

# The compat mode adds a path, where the default adds an import hook to every worker's start.
EDITABLE := --config-settings editable_mode=compat --editable
SLOW := cluster remote browser packaging

.PHONY: run test lint test-cluster test-browser test-packaging test-sanitized fuzz chaos bench clean

run: $(VENV)/built
	$(BIN)/python -m pymr run wordcount examples/data/books -o counts --overwrite
	@head counts/part-r-00000

test: $(VENV)/tools
	$(BIN)/python -m pytest $(SLOW:%=--ignore tests/%)

lint: $(VENV)/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(filter-out setup.py,$(NATIVE))
	$(BIN)/mypy

test-cluster: $(VENV)/tools
	$(BIN)/python -m pytest tests/cluster tests/remote

test-browser: $(VENV)/tools
	$(BIN)/python -m pytest tests/browser

test-packaging: $(VENV)/tools
	$(BIN)/python -m pytest tests/packaging

test-sanitized: $(VENV)/tools
	PYTHON=$(BIN)/python tests/fuzz/sanitized.sh

fuzz: $(VENV)/tools
	$(BIN)/pip install --quiet atheris
	PYTHON=$(BIN)/python tests/fuzz/sanitized.sh fuzz

chaos: $(VENV)/tools
	$(BIN)/python -m tests.faults.chaos --runs 200

bench: $(VENV)/tools
	$(BIN)/pip install --quiet -r benchmarks/requirements.txt
	$(BIN)/python -m compileall -q pymr benchmarks
	$(BIN)/python -m benchmarks

clean:
	rm -rf build counts $(VENV) .cache
	find pymr -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/built: pyproject.toml $(NATIVE) | $(BIN)/python
	$(BIN)/pip install --quiet $(EDITABLE) .
	$(BIN)/python -m compileall -q pymr
	@touch $@

$(VENV)/tools: pyproject.toml $(NATIVE) | $(BIN)/python
	$(BIN)/pip install --quiet $(EDITABLE) '.[dev]'
	$(BIN)/python -m compileall -q pymr
	@touch $@ $(VENV)/built
