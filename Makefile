PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS := build/peers
SCENARIO ?= road
TESTBED ?= testbed

.PHONY: run test lint docs calibrate bench images testbed check-images

run: $(VENV)/.installed
	$(BIN)/fleetfuse run $(ARGS)

# The tests start hundreds of processes, and each would otherwise compile the source again.
test: export PYTHONDONTWRITEBYTECODE :=
test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed
	$(BIN)/python docs/write_commands.py > docs/commands.md

calibrate: $(VENV)/.installed-dev
	$(BIN)/pytest tests/impact_analysis/test_calibration.py --seeds 400 -s

bench: $(VENV)/.installed-dev $(PEERS)/.installed
	FLEETFUSE_PEERS=$(PEERS)/bin/python $(BIN)/python -m benchmarks $(ARGS)

images:
	docker build --file docker/Dockerfile $(if $(BASE),--build-arg BASE=$(BASE)) --tag fleetfuse .
	docker build --file docker/Dockerfile $(if $(BASE),--build-arg BASE=$(BASE)) --tag fleetfuse-broker --target broker .

testbed: images $(VENV)/.installed
	$(BIN)/fleetfuse compose "$(SCENARIO)" --out "$(TESTBED)" $(ARGS)
	cd "$(TESTBED)" && trap 'docker compose down --remove-orphans' EXIT && trap 'exit 130' INT && docker compose run --rm analysis

check-images: $(VENV)/.installed
	$(BIN)/python docker/check.py $(BASE)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("fleetfuse needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dask,dev]'
	@touch $@ $(VENV)/.installed

$(PEERS)/.installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@
