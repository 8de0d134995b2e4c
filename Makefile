# The project's commands. Each installs what it lacks, and builds what it needs.
#
#   make run       compile examples/dense.mlir, run it and check it
#   make test      run every test
#   make test-clients
#                  run the tests that need torch-mlir, JAX, IREE, vLLM, SGLang and others
#   make lint      run the formatters' checks, the linters and the type checker
#   make sanitize  run the tests of the C++ code under ASan and UBSan
#   make docs      refresh the parts of docs/ that tools write
#   make wheel     write a wheel to build/dist/
#   make pack      write build/fp8gemm.tar.xz, for a GPU machine with no MLIR
#
# JOBS=4 limits the parallel jobs. MLIR_DIR and CXX choose an MLIR 22 and a C++
# compiler for the first build. XZ_LEVEL=1 packs faster.

JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
# Each of pytest's processes holds PyTorch, and on a GPU its own tensors.
TEST_JOBS = $(shell echo $$(($(JOBS) < 8 ? $(JOBS) : 8)))
PYTHON ?= python3
XZ_LEVEL ?= 6
PYTEST_FLAGS ?=
# Packages are installed uncompiled, so without a cache each process would compile PyTorch again.
export PYTHONDONTWRITEBYTECODE =
export PYTHONPYCACHEPREFIX = $(CURDIR)/build/bytecode
MUTANTS ?= 60
SEED ?= 0
export PYTHON

BUILD = cmake --build build --parallel $(JOBS)
PIP_INSTALL = .venv/bin/python -m pip install --quiet --disable-pip-version-check
# Tests find ptxas here if the machine has none of its own.
TEST_ENV = PATH="$(CURDIR)/.venv/bin:$$PATH"

.NOTPARALLEL:
.PHONY: run test lint sanitize docs wheel pack clean build tools configure dependencies \
        test-lit test-unit test-python test-docs test-wheel test-clients ptxas \
        lint-format lint-tidy lint-python

run: tools .venv/.package
	build/bin/fp8-run examples/dense.mlir

test: test-lit test-unit test-python test-docs test-wheel

lint: lint-format lint-python lint-tidy

docs: tools
	$(BUILD) --target fp8gemm-docs

wheel: tools .venv/.wheel
	scripts/wheel.sh

pack: tools
	scripts/pack.sh build/fp8gemm.tar.xz $(XZ_LEVEL)

clean:
	rm -rf build .venv

# Building

dependencies:
	@scripts/dependencies.sh build

configure: dependencies
	@test -f build/build.ninja || scripts/configure.sh

tools: configure
	$(BUILD) --target wheel-files

build: configure
	$(BUILD)

# Python

.venv/.package: pyproject.toml | dependencies
	$(PYTHON) -m venv .venv
	$(PIP_INSTALL) --editable .
	@touch $@

.venv/.test .venv/.lint .venv/.wheel: .venv/.%: .venv/.package
	@echo "Installing the '$*' extra of pyproject.toml into .venv, which may take minutes"
	$(PIP_INSTALL) --editable '.[$*]'
	@touch $@

# The front ends pin their own PyTorch, so they have an environment to themselves.
.venv/.clients: test/clients/requirements.txt | dependencies
	@echo "Installing $< into .venv/clients, which may take minutes"
	$(PYTHON) -m venv .venv/clients
	.venv/clients/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	@touch $@

# So do vLLM and SGLang, which find their plugins by the package's entry points.
.venv/.vllm: test/clients/requirements-vllm.txt pyproject.toml | dependencies
	@echo "Installing $< into .venv/vllm, which may take minutes"
	$(PYTHON) -m venv .venv/vllm
	.venv/vllm/bin/python -m pip install --quiet --disable-pip-version-check --no-compile \
	  --no-deps -r $< --editable .
	@touch $@

ptxas: .venv/.package
	@$(TEST_ENV) scripts/ptxas.sh

# Tests

test-lit: build ptxas
	$(TEST_ENV) LIT_OPTS="-j $(JOBS) $$LIT_OPTS" $(BUILD) --target check-fp8gemm

test-unit: build
	ctest --test-dir build/test --parallel $(JOBS) --output-on-failure --no-tests=error

test-python: build ptxas .venv/.test
	$(TEST_ENV) .venv/bin/python -m pytest test/python -n $(TEST_JOBS) $(PYTEST_FLAGS)

test-docs: build .venv/.test
	.venv/bin/python -m pytest test/Docs

test-wheel: wheel .venv/.test
	test/wheel.sh build/dist/*.whl .venv/bin/python

test-clients: tools .venv/.clients .venv/.vllm
	.venv/clients/bin/python -m pytest test/clients -n $(TEST_JOBS) $(PYTEST_FLAGS)

sanitize: dependencies
	@scripts/dependencies.sh sanitize
	@test -f build/sanitize/build.ninja || \
	  scripts/configure.sh -B build/sanitize -DFP8GEMM_SANITIZE=ON
	cmake --build build/sanitize --parallel $(JOBS)
	ctest --test-dir build/sanitize/test --parallel $(JOBS) --output-on-failure --no-tests=error
	LIT_OPTS="-j $(JOBS) --param mutants=$(MUTANTS) --param seed=$(SEED)" \
	  cmake --build build/sanitize --target check-fp8gemm

# Linters

SOURCE_FOLDERS = include lib tools test examples

lint-format:
	@scripts/dependencies.sh lint
	find $(SOURCE_FOLDERS) \( -name '*.h' -o -name '*.c' -o -name '*.cpp' \) \
	  -exec clang-format-22 --dry-run --Werror {} +

# clang-tidy reads the generated and the precompiled headers, so it needs a build.
lint-tidy: build
	@scripts/dependencies.sh lint
	scripts/tidy.py build $(JOBS)

# mypy needs PyTorch's types, which the 'test' extra brings.
lint-python: .venv/.lint .venv/.test
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
