# Each target sets up what it needs in .venv, so a fresh checkout needs only Python 3.11 or later and make.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench clean

demo: .venv/has-briskit
	@mkdir -p build
	$(BIN)/briskit fit examples/penguins.csv --target species --out build/penguins.brisk

test: .venv/has-test
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal $(ARGS)

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-bench
	@$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf .venv build

# pip marks the environment as made, since a `venv` that failed half-way leaves a python behind.
$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-briskit: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
