PYTHON ?= python3
# Quix Streams, a peer in the benchmarks, cannot be installed on a later Python.
PEER_PYTHON ?= python3.14
BIN := .venv/bin
PORT ?= 9092
NEED := tests/brokers/install-programs.sh
INSTALLED := .venv/.installed
INSTALLED_DEV := .venv/.installed-dev
PEERS := .venv-bench/.installed

.PHONY: demo test lint broker faults soak quality ablation bench

demo: $(INSTALLED)
	$(BIN)/stream-devig demo

test: $(INSTALLED_DEV)
	$(NEED) java mvn mosquitto prometheus promtool prometheus-alertmanager chromium npm
	$(BIN)/python -m pytest

broker: $(INSTALLED)
	$(NEED) java mvn
	$(BIN)/python -m tests.brokers.kafka $(PORT)

faults: $(INSTALLED_DEV)
	$(NEED) java mvn mosquitto
	$(BIN)/python -m tests.faults.scenarios $(ARGS)

soak: $(INSTALLED_DEV)
	$(NEED) java mvn
	$(BIN)/python -m tests.faults.soak $(ARGS)

quality: $(INSTALLED)
	$(BIN)/python -m benchmarks.quality $(PARTS)

ablation: $(INSTALLED_DEV)
	$(BIN)/python -m benchmarks.ablation $(ARGS)

bench: $(INSTALLED_DEV) $(PEERS)
	$(NEED) java mvn mosquitto chromium
	for part in $(or $(PARTS),engine library readers bridge service board); do \
		$(BIN)/python -m benchmarks.$$part || exit; \
	done

lint: $(INSTALLED_DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(INSTALLED_DEV): $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

$(PEERS): benchmarks/requirements.txt
	$(PEER_PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --requirement $<
	touch $@
