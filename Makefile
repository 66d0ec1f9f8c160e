# Short cuts over the CMake presets. Each target first installs what it lacks, and says so.
#
#   make          the library and the command, in build/release
#   make demo     classifies a sample picture
#   make test     all tests; ARGS goes to pytest
#   make bench    Linnet beside LiteRT and OpenVINO; try ARGS=--help
#                 bench-kernels and bench-scaling are the smaller benchmarks
#                 bench-arm counts instructions under qemu, beside LiteRT's AArch64 build
#   make docs     writes docs/operators.md from the code
#   make lint     format, clang-tidy, ruff and mypy

BUILD := build/release
VENV_PYTHON := $(CURDIR)/.venv/bin/python
CONFIGURE := cmake --preset release --log-level=WARNING -DLINNET_CLI=ON
WITH_PYTHON := -DLINNET_PYTHON=ON -DPython_EXECUTABLE="$(VENV_PYTHON)"
SHAPES := examples/shapes

.PHONY: all demo test bench bench-kernels bench-scaling bench-arm docs lint clean
.NOTPARALLEL:

all:
	@scripts/setup build
	$(CONFIGURE)
	cmake --build --preset release --target linnet linnet_static linnet_cli

demo: all
	$(BUILD)/linnet run $(SHAPES)/shapes.tflite $(SHAPES)/star.png --labels $(SHAPES)/labels.txt --mean 127.5 --std 127.5

test:
	@scripts/setup test
	$(CONFIGURE) $(WITH_PYTHON) -DLINNET_TESTS=ON
	cmake --build --preset release
	ctest --preset release --parallel $$(nproc)
	PYTHONPATH="$(CURDIR)/$(BUILD)/python" "$(VENV_PYTHON)" -m pytest -q -n auto --maxprocesses 8 --dist worksteal $(ARGS)

bench: SCRIPT := compare
bench-kernels: SCRIPT := kernels
bench-scaling: SCRIPT := scaling
bench-arm: SCRIPT := arm
bench bench-kernels bench-scaling bench-arm:
	@scripts/setup $(if $(filter arm,$(SCRIPT)),cross,bench)
	$(CONFIGURE) $(WITH_PYTHON)
	cmake --build --preset release --target linnet_python linnet_cli
	PYTHONPATH=$(BUILD)/python:tests/python OPENBLAS_NUM_THREADS=1 "$(VENV_PYTHON)" bench/$(SCRIPT).py $(ARGS)

docs:
	@scripts/setup test
	$(CONFIGURE) -DLINNET_TESTS=ON
	cmake --build --preset release --target test_operator_page
	$(BUILD)/tests/c/test_operator_page --write

lint:
	@scripts/setup lint
	scripts/lint

clean:
	rm -rf build dist
