PYTHON ?= python3
BIN := .venv/bin
# With uv on the PATH, installing takes seconds.
INSTALL := $(if $(shell command -v uv),uv pip install --python $(BIN)/python,$(BIN)/python -m pip install)

.PHONY: demo test setup lint kafka bench bench-quality soak pins

demo: .venv/product
	$(BIN)/oddlot demo

# Many tests wait for servers, so three workers keep two cores busy.
test: .venv/development
	$(BIN)/oddlot compile
	$(BIN)/pytest --numprocesses 3 --dist loadfile

setup: .venv/product
	$(BIN)/oddlot compile

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: .venv/development
	$(BIN)/python -m tests.services.kafka

bench: .venv/development
	$(BIN)/python -m benchmarks $(ONLY)

bench-quality: .venv/development
	$(BIN)/python -m benchmarks.quality
	$(BIN)/python -m benchmarks.quality_rules
	$(BIN)/python -m benchmarks.quality_precedent
	$(BIN)/python -m benchmarks.quality_shifts
	$(BIN)/python -m benchmarks.quality_rhythm

soak: .venv/development
	$(BIN)/python -m benchmarks.soak

# Records the versions now installed.
pins:
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "oddlot needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/development: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --quiet --constraint constraints.txt --editable '.[dev,sequence,postgres,registry]'
	@touch $@ .venv/product
