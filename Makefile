PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint setup

demo: setup
	$(BIN)/advarena demo

test: setup
	@sh tools/install-system-packages.sh "$(PYTHON)" tests
	$(BIN)/pytest -n 2 --dist loadgroup

# mypy needs the folders under the name that they are imported by.
lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/typecheck/advarena
	for name in attacks defenses harness models submissions tools; do ln -sfn "$(CURDIR)/$$name" .venv/typecheck/advarena/$$name; done
	MYPYPATH=.venv/typecheck $(BIN)/mypy
	$(BIN)/lint-imports

setup: system $(INSTALLED)

.PHONY: system
system:
	@sh tools/install-system-packages.sh "$(PYTHON)"

$(INSTALLED): setup.cfg constraints.txt | system
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,tf]'
	$(BIN)/pip install --quiet --constraint constraints.txt --no-deps torchattacks  # a peer that pins an old requests
	touch $@
