PYTHON ?= python3
VENV ?= .venv
OUT ?= out
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: run test lint bench

run: $(VENV)/.installed
	$(BIN)/csi bounds --m 2 --eps 0.05
	$(BIN)/csi simulate --out "$(OUT)/figure5"
	$(BIN)/csi run addition --out "$(OUT)/addition"
	@echo
	@echo "Figure 5:          $(OUT)/figure5/figure5.png"
	@echo "Addition heatmap:  $(OUT)/addition/heatmap.png"

test: $(VENV)/.installed
	$(BIN)/python -m pytest -q

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.installed
	$(INSTALL) --editable ".[bench]"
	$(BIN)/python benchmarks/throughput.py
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/scaling.py

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv "$(VENV)"
	$(INSTALL) --editable ".[neural,slurm,dev]"
	touch "$@"
