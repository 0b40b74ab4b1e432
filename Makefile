# Without these, torch is PyPI's build, and a run takes a GPU if there is one.
#   TORCH=cpu    a build from PyTorch's own index: cpu, cu126, ...
#   DEVICE=cpu   any torch device
PYTHON ?= python3
VENV ?= .venv
# Only the command line sets this: an OUT in the environment may be emptied between two calls.
OUT = out
MINUTES ?= 30
COMPILE ?= no
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --no-compile --constraint constraints.txt
ON_DEVICE := $(if $(DEVICE),--device "$(DEVICE)")

.PHONY: run test lint bench gpu

run: $(VENV)/.installed
	$(BIN)/csi bounds --m 2 --eps 0.05
	$(BIN)/csi simulate --out "$(OUT)/figure5"
	$(BIN)/csi run addition --out "$(OUT)/addition" $(ON_DEVICE)
	@echo
	@echo "Figure 5:          $(OUT)/figure5/figure5.png"
	@echo "Addition heatmap:  $(OUT)/addition/heatmap.png"

test: $(VENV)/.installed
	$(BIN)/python -m pytest -q --numprocesses 2 --dist loadfile

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.installed
	$(INSTALL) --editable ".[bench]"
	$(BIN)/python benchmarks/throughput.py $(ON_DEVICE)
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/scaling.py

# This one installs nothing: it uses the packages that PYTHON has.
gpu:
	$(PYTHON) benchmarks/gpu.py --out "$(OUT)/gpu" --minutes "$(MINUTES)" --compile "$(COMPILE)" $(ON_DEVICE) $(if $(RUNS),--runs "$(RUNS)")

# venv keeps the links that it finds, so those to another interpreter have to go.
IDENTIFY := -c 'import sys; print(sys.base_prefix, sys.version)' 2>/dev/null
ifneq ($(shell $(PYTHON) $(IDENTIFY)),$(shell "$(BIN)/python" $(IDENTIFY)))
ifneq ($(origin PYTHON),file)
.PHONY: $(VENV)/.installed
UNLINK := rm -f "$(BIN)"/python "$(BIN)"/python3 "$(BIN)"/python3.* "$(VENV)/.installed"
endif
endif

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("csi needs Python 3.11 or later; name one, as in make PYTHON=python3.12")'
	$(UNLINK)
	$(PYTHON) -m venv "$(VENV)"
ifdef TORCH
	$(INSTALL) torch --index-url "https://download.pytorch.org/whl/$(TORCH)" --no-deps
else
	@echo "On Linux, torch comes with several GB of CUDA. To do without: Ctrl-C, then add TORCH=cpu."
endif
	$(INSTALL) --editable ".[neural,pretrained,served,parquet,slurm,tensorboard,dev]"
	touch "$@"
