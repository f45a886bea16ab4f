PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test test-infra lint stubs bench

demo: .venv/.core
	$(BIN)/suturescope demo

test: .venv/.dev
	$(BIN)/pytest

# The server's tests again, on PostgreSQL and S3, and those that need other programs. A missing program fails.
test-infra: .venv/.dev .infra/.ready
	PATH="$(CURDIR)/.infra/bin:$$PATH" NODE_PATH="$(CURDIR)/.infra/node/node_modules" $(BIN)/pytest tests/services --infra

stubs: .venv/.dev
	$(BIN)/python protos/generate.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/python benchmarks/photo_speed.py
	$(BIN)/python benchmarks/video_speed.py
	$(BIN)/python benchmarks/server_speed.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev]"
	touch $@

.infra/.ready:
	micromamba create --quiet --yes --prefix "$(CURDIR)/.infra" --channel conda-forge \
		buf grpcurl postgresql prometheus seaweedfs
	npm install --silent --no-package-lock --prefix .infra/node @grpc/grpc-js@1 @grpc/proto-loader@0
	touch $@
