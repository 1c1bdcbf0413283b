# TensorFlow, which the tests need, has no build for a newer Python yet. All else runs on a newer one too.
PINNED := python$(file < .python-version)
PYTHON ?= $(if $(shell $(PINNED) --version 2>/dev/null),$(PINNED),python3)
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo test lint setup system

demo: .venv/installed
	$(BIN)/advarena demo

# One thread for each of the two workers: more would only wait for each other.
test: setup
	@sh tools/install-system-packages.sh "$(PYTHON)" tests
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup

# mypy needs the folders under the name that they are imported by.
lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/typecheck/advarena
	for name in attacks defenses harness models submissions tools; do ln -sfn "$(CURDIR)/$$name" .venv/typecheck/advarena/$$name; done
	MYPYPATH=.venv/typecheck $(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed-with-extras

system:
	@sh tools/install-system-packages.sh "$(PYTHON)"

.venv/installed: setup.cfg constraints.txt .python-version | system
	$(PYTHON) -m venv $(if $(shell $(BIN)/python -c 'import sys; assert sys.version_info >= (3, 14); print(1)' 2>/dev/null),,--clear) .venv
	$(PIP) --editable .
	touch $@

.venv/installed-with-extras: .venv/installed
	$(PIP) --editable '.[cluster,dev,tf]'
	$(PIP) --no-deps torchattacks  # a peer that pins an old requests
	touch $@
