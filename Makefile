PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test test-versions lint bench reproduce

install: $(VENV)/installed

# BasicSR's build imports torch. Installing that first, and not isolating the build, saves a second download of it.
$(VENV)/installed: setup.py
	$(PYTHON) scripts/check_system.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install "setuptools>=64,<81" wheel cython numpy "torch>=2.6" "torchvision>=0.21"
	$(BIN)/pip install --no-build-isolation -e ".[dev]"
	touch $@

demo: install
	$(BIN)/python scripts/demo.py

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2

# Python 3.10 with every dependency at the lowest version that setup.py allows, and 3.12 with the newest.
test-versions:
	mkdir -p build
	grep -oE '"[a-z-]+>=[0-9.]+"' setup.py | tr -d '"' | sed 's/>=/==/' > build/lowest.txt
	PIP_CONSTRAINT=$(CURDIR)/build/lowest.txt $(MAKE) test PYTHON=python3.10 VENV=.venv-3.10
	$(MAKE) test PYTHON=python3.12 VENV=.venv-3.12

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
