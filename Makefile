PYTHON ?= python3
BIN := .venv/bin
QUICK := $(addprefix tests/,compatibility/test_public.py dialects frontend/test_errors.py ir/test_docs.py \
	jit/test_launching.py kernels/test_faults.py passes/test_pipeline.py runtime/test_streams.py \
	array/test_creation.py debug/test_meaning.py)

.PHONY: demo check test lint bytecode pytest lit programs vulkan

demo: .venv/installed
	$(BIN)/pumice demo

# The installers mostly wait for the network, and pyright uses one core, so these run side by side.
test:
	@$(MAKE) --no-print-directory -j4 lint lit programs vulkan
	@$(MAKE) --no-print-directory pytest

# For use while working: lint, lit and a quick slice of the tests, in under two minutes on two cores.
check: .venv/installed-dev bytecode
	@$(MAKE) --no-print-directory -j2 lint lit
	$(BIN)/pytest -q -n auto -m 'not gpu and not vulkan' $(QUICK)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports
	$(BIN)/python scripts/import_cycles.py

# Tests start hundreds of processes, which PYTHONDONTWRITEBYTECODE would have each compile the package.
bytecode: | $(BIN)/python
	@$(BIN)/python -m compileall -q pumice

pytest: .venv/installed-dev bytecode programs vulkan
	$(BIN)/pytest -q -n auto

lit: .venv/installed-dev bytecode
	$(BIN)/lit -sv lit

# A browser and a display. Where they cannot be installed, their tests skip and say so.
programs: | $(BIN)/python
	@$(BIN)/python tests/programs.py

# A Vulkan that needs no GPU, with its validators. Without it those tests skip, unless CI=true.
vulkan: | $(BIN)/python
	@$(BIN)/python tests/lavapipe.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@ .venv/installed
