PYTHON ?= python3
BIN := .venv/bin
PYTORCH := .cache/pytorch

.PHONY: demo install test test-training quick lint lock

demo: install
	$(BIN)/mammonode demo $(FILES)

install: .venv/installed

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadscope

test-training: $(PYTORCH)/installed
	$(PYTORCH)/bin/pytest tests/training

quick: install
	$(BIN)/pytest --numprocesses 2 --dist loadscope -m "not slow"

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

# Needs uv. Run it after changing the dependencies in pyproject.toml.
# PyTorch is left out, as its right build depends on the machine.
lock:
	printf 'torch\ntorchvision\n' | uv pip compile --quiet --universal --python-version 3.11 --all-extras --excludes - \
		--no-header --no-annotate --output-file requirements.lock pyproject.toml

.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit("mammonode needs Python 3.11 or later: make PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	@echo "Installing the dependencies, which takes a minute or two the first time"
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[cluster,test]'
	@$(BIN)/python -m compileall -q node pipeline models
	@touch $@

# On Linux, PyPI has PyTorch and torchvision only with several GB of CUDA.
$(PYTORCH)/bin/python:
	micromamba create -q -y -p "$(CURDIR)/$(PYTORCH)" -c conda-forge python=3.11 pip pytorch-cpu=2.13 torchvision=0.28

$(PYTORCH)/installed: pyproject.toml requirements.lock | $(PYTORCH)/bin/python
	$(PYTORCH)/bin/pip install --quiet --constraint requirements.lock --editable '.[cluster,test,training]'
	@touch $@
