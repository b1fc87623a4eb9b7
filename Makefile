PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
READY := .venv/ready
# nbgrader starts alembic and its kernel from PATH.
export PATH := $(BIN):$(PATH)
# Tests start many Pythons, and each would compile the whole package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: lab test test-slow lint notebooks site benchmark lock

lab: $(READY)
	"$(BIN)/rlcourse" lab $(OPTIONS)

test: $(READY)
	"$(BIN)/pytest" --numprocesses auto --maxprocesses 4 --dist loadgroup

test-slow: $(READY)
	"$(BIN)/pytest" -m slow

lint: $(READY)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

notebooks: $(READY)
	"$(BIN)/python" -m autograder.release.editions

site: $(READY)
	"$(BIN)/python" -m website

benchmark: $(READY)
	"$(BIN)/python" -m pip install --quiet --constraint requirements.lock jax
	"$(BIN)/python" -m benchmarks

lock: $(READY)
	"$(BIN)/python" -m pip install --quiet uv
	"$(BIN)/uv" pip compile --quiet --universal --upgrade --python-version 3.15 --extra test --no-annotate \
		--custom-compile-command "make lock" --output-file requirements.lock pyproject.toml

$(READY): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("rlcourse needs Python 3.15 or newer: try make PYTHON=python3.15")'
	$(PYTHON) -m venv --clear .venv
	@echo "Installing into .venv; this takes a minute or two, once."
	"$(BIN)/python" -m pip install --quiet --requirement requirements.lock
	"$(BIN)/python" -m pip install --quiet --no-deps --editable .
	touch $@
