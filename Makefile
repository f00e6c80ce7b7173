PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint docs validate bench

install: .venv/installed

.venv/installed: pyproject.toml pmca_sdp/problem/release.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/pmca solve arc

test: install
	$(BIN)/pytest -q -n auto --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/mkdocs build

validate: install
	$(BIN)/python -m validation

bench: install
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.programs $(if $(BOXQP),--boxqp $(BOXQP))
	$(BIN)/python -m benchmarks.hard
