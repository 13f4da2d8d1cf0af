# The path of a Python, if it runs. Under pyenv, .python-version hides every other version inside the clone.
WHERE := -c 'import sys; print(sys.executable)' 2>/dev/null
python_called = $(shell $(1) $(WHERE) || (cd / && $(1) $(WHERE)))

PYTHON ?= $(or $(call python_called,python3.14),$(call python_called,python3.15),$(call python_called,python3),python3)
VENV ?= .venv
BIN := $(VENV)/bin
CONSTRAINTS ?= constraints.txt

.PHONY: install demo test test-versions constraints lint bench reproduce

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml setup.py $(CONSTRAINTS)
	test -e $(BIN)/pip || { "$(PYTHON)" scripts/check_system.py && "$(PYTHON)" -m venv $(VENV); }
	$(BIN)/python scripts/check_system.py
	$(BIN)/pip install --upgrade $(CONSTRAINTS:%=--constraint %) pip
	$(BIN)/pip install $(CONSTRAINTS:%=--constraint %) $(CONSTRAINTS:%=--build-constraint %) -e ".[dev]"
	touch $@

demo: install
	$(BIN)/python scripts/demo.py

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2

# The newest release of every library, in a new environment for each Python.
test-versions: test-on-3.14 test-on-3.15

test-on-%:
	rm -rf .venv-$*
	$(MAKE) test PYTHON="$(or $(call python_called,python$*),python$*)" VENV=.venv-$* CONSTRAINTS=

# Records the newest versions, once they have passed.
constraints: test-versions
	.venv-3.14/bin/pip list --format=freeze --exclude-editable > .venv-3.14/tested.txt
	sed 's/+.*//' .venv-3.14/tested.txt > constraints.txt

bench: install
	PYTHONPATH=$(CURDIR)/scripts $(BIN)/python -m benchmark $(FLAGS)

reproduce: install
	$(BIN)/python scripts/reproduce.py $(if $(LOL),--lol "$(LOL)") $(if $(FIVEK),--fivek "$(FIVEK)") \
		$(if $(MINUTES),--minutes "$(MINUTES)") $(FLAGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
