# Each target makes what it needs: .venv, the dependencies and nats-server.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
# The torch release that the tests run on; without it, the Laya and torch tests skip.
TORCH := torch==2.13.0
# The benchmark peers, in an environment of their own.
PEERS := .tools/peers
LOWEST := .tools/lowest

.PHONY: demo test lint bench chaos tasks install install-all nats bytecode constraints lowest

demo: install
	@$(BIN)/routebus demo

test: .venv/.dev nats bytecode
	$(BIN)/pytest -n 2 --dist loadgroup

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.demo nats bytecode

install-all: .venv/.all nats bytecode

# As pip does for a release. Where PYTHONDONTWRITEBYTECODE is set, every command would compile the code anew.
bytecode: $(BIN)/pip
	@$(BIN)/python -m compileall -q contracts shared services scripts

nats: $(BIN)/pip
	@infra/get-nats-server.sh $(BIN)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("Routebus needs Python 3.11 or newer; set PYTHON" * (sys.version_info < (3, 11)) or 0)'
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[demo]'
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[demo,dev,embed,jev,langchain,otel]'
	@touch $@ .venv/.demo

.venv/.all: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) $(TORCH)
	$(INSTALL) --editable '.[demo,dev,embed,jev,langchain,otel,torch,laya]' 'laya[serve]'
	@touch $@ .venv/.dev .venv/.demo

# Pins the newest releases that fit. To add a dependency and keep the other pins: make constraints UPGRADE=
UPGRADE ?= --upgrade
constraints: $(BIN)/uv
	printf '%s\n' $(TORCH) 'laya[serve]' | $(BIN)/uv pip compile pyproject.toml - --all-extras $(UPGRADE) \
		--python-version 3.11 --no-header --no-annotate --quiet --output-file constraints.txt

# The demo, on the oldest release of each dependency that pyproject.toml allows.
lowest: $(BIN)/uv nats
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct \
		--editable '.[demo,embed,jev,langchain,otel]'
	PATH="$(CURDIR)/$(BIN):$$PATH" $(LOWEST)/bin/routebus demo

$(BIN)/uv: | $(BIN)/pip
	$(INSTALL) uv

chaos: .venv/.dev nats bytecode
	$(BIN)/python -m tests.chaos.run

# Requests judged by their end result on real servers. ROUTEBUS_TEST_DATA names the folder that holds tasks/.
# For some suites only, or to see what went wrong: make tasks ARGS="gitea kinto --misses"
tasks: .venv/.dev nats bytecode
	infra/test-programs.sh gitea airflow alertmanager kinto prefect
	$(BIN)/python -m tests.tasks.run $(ARGS)

# ROUTEBUS_TEST_DATA names the folder that holds routing/ and catalogs/.
bench: .venv/.dev nats bytecode $(PEERS)/.installed
	$(BIN)/python -m scripts.benchmark_quality --peer-python $(PEERS)/bin/python --plot docs/benchmarks.svg
	$(BIN)/python -m scripts.benchmark_speed --peer-python $(PEERS)/bin/python

$(PEERS)/.installed: Makefile | .venv/.dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(PEERS)
	$(BIN)/uv pip install --quiet --python $(PEERS) schemarouter==0.17.0 'fastmcp==4.2.*' 'ratel-ai==0.12.*' pyyaml uvloop
	@touch $@
