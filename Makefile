PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: install demo test lint docs lock

install: $(INSTALLED)

$(INSTALLED): requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	@# pip compiles on one core. Some packages ship files that do not compile, which pip passes over too.
	@$(BIN)/python -m compileall -qq -j 0 -x /tests/ .venv/lib 2>/dev/null || true
	touch $@

demo: $(INSTALLED)
	$(BIN)/gist-data demo

# `make test SLOW=1` runs the slow tests too, as CI does.
test: $(INSTALLED)
	$(PYTEST) -m "$(if $(SLOW),,not slow)"

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/sqlfluff lint sql
	$(BIN)/lint-imports

# Writes docs/config.md and docs/commands.md from the code.
docs: $(INSTALLED)
	$(BIN)/python -m docs.reference.generate

# Pins what .venv holds. CUDA packages are left to torch, which asks for them only where it needs them.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' | grep -Ev '^(nvidia-|cuda-|triton)' > requirements.lock
