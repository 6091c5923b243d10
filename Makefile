PYTHON ?= python3
BIN := .venv/bin
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/synapse
# llama-cpp-python is compiled for this machine's processor, once, and the wheel is kept outside the checkout.
WHEELS ?= $(CACHE)/wheels
LLAMA := $(shell grep -i '^llama.cpp.python==' constraints.txt)
# Most tests wait for real processes and clocks, so two at a time take little more than half as long.
WORKERS ?= 2
PIP := $(BIN)/pip --disable-pip-version-check --quiet

.PHONY: demo test lint install installs docs bench chaos pins

demo: install
	$(BIN)/synapse demo $(ARGS)

test: install
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	for system in linux darwin win32; do $(BIN)/mypy --platform $$system --cache-dir '$(CACHE)'/mypy/$$system || exit 1; done
	$(BIN)/lint-imports

docs: install
	$(BIN)/python -m gateway.reference docs
	$(BIN)/python -m actors.launcher.supervisors deploy

bench: install
	$(PIP) install -c constraints.txt -e '.[bench]'
	for name in sweep bus system engine; do $(BIN)/python -m tests.benchmarks.$$name && echo || exit 1; done

chaos: install
	$(BIN)/python -m tests.chaos $(ARGS)

installs: install
	$(PIP) install -c constraints.txt -e '.[installs]'
	$(BIN)/python -m tests.installs.matrix --wheels '$(WHEELS)' $(ARGS)

pins: install
	$(PIP) freeze --exclude-editable | sed -E 's/^(llama.cpp.python) @ .*-([0-9.]+)-py.*/\1==\2/' > constraints.txt

install: .venv/installed
	@$(BIN)/python -m compileall -q bus actors gateway

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Synapse needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	@echo "The first time, llama-cpp-python compiles for about two minutes on two cores."
	CMAKE_ARGS="-DLLAVA_BUILD=OFF -DCMAKE_PROJECT_llama.cpp_INCLUDE='$(CURDIR)/deploy/llama-lean.cmake' $(CMAKE_ARGS)" \
		$(PIP) wheel --no-deps --find-links '$(WHEELS)' --wheel-dir '$(WHEELS)' '$(LLAMA)'
	$(PIP) install --find-links '$(WHEELS)' -c constraints.txt -e '.[llama,onnx,dev]'
	touch $@
