PYTHON ?= python3
BIN := .venv/bin
KERNELS := $(shell grep -rl --include='*.py' '^@compiled' pmca_sdp)

.PHONY: install demo test lint validate bench

install: .venv/installed .venv/kernels

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

# Numba notices a change to a kernel's own file, but not to a kernel that it calls.
.venv/kernels: $(KERNELS) | .venv/installed
	@find pmca_sdp -name '*.nb[ic]' -delete
	@touch $@

demo: install
	$(BIN)/pmca solve arc

test: install
	$(BIN)/pytest -q -n auto

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

validate: install
	$(BIN)/python -m validation

bench: install
	$(BIN)/python -m benchmarks $(if $(BOXQP),--boxqp $(BOXQP))
