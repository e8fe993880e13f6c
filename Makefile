PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: grasps audit train test lint pytest

grasps: .venv/.base
	$(BIN)/python -m pipelines.build_grasps duck --total 20000 --out data/out/quick --overwrite

audit: .venv/.base
	$(BIN)/python -m pipelines.render_poses --train 1000 --test 200 --out data/out/quick/poses --overwrite
	$(BIN)/python -m pipelines.audit data/out/quick/poses --hand shadow --out data/out/quick/audit

train: .venv/.train
	$(BIN)/python -m pipelines.build_grasps cube --total 20000 --verify none --out data/out/quick
	$(BIN)/python -m pipelines.train pose-reach --grasps data/out/quick/leap-cube --out data/out/quick/run --minutes 3
	$(BIN)/python -m pipelines.evaluate data/out/quick/run --episodes 60

test: .venv/.dev
	$(MAKE) --jobs 2 lint pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

pytest: .venv/.dev
	$(BIN)/python -m pytest -q --numprocesses 2 --dist worksteal --max-worker-restart 0

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "graspgen needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.train: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[train]'
	touch $@ .venv/.base

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev,train,view,cluster]' --no-compile
	touch $@ .venv/.train .venv/.base
