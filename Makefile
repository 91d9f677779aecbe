PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Without its bytecode cache, every process of the tests would compile our modules again.
unexport PYTHONDONTWRITEBYTECODE
CXX_SOURCES = $(shell find interop examples -name "*.h" -o -name "*.cpp" -o -name "*.asc")

.PHONY: demo test test-peers bench lint

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@

.venv/peers-installed: .venv/installed
	$(BIN)/pip install --quiet --editable ".[test,peers]"
	touch $@

demo: .venv/installed
	$(BIN)/xdsl-ascend run examples/decoder_layer.mlir --soc Ascend910B2

test: .venv/installed
	$(BIN)/lit --succinct --verbose --no-progress-bar test/filecheck
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist worksteal

test-peers: .venv/peers-installed
	command -v g++ >/dev/null || { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq g++; }
	$(BIN)/pytest -q -n auto test/peers

bench: .venv/installed
	$(BIN)/python test/bench/run.py

lint: .venv/peers-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CXX_SOURCES)
	$(BIN)/pyright
