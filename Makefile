# Shortcuts around CMake. On Debian, each installs the packages that it is missing.
BUILD ?= build
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

.PHONY: all demo test lint sanitize bench developer-build clean

all:
	cmake -S . -B $(BUILD)
	cmake --build $(BUILD) --parallel $(JOBS)

demo:
	scripts/install-deps demo
	$(MAKE) all
	$(CC) -O2 -g -o $(BUILD)/saxpy examples/saxpy.c -lOpenCL
	$(BUILD)/bin/hetrace -- $(BUILD)/saxpy

developer-build:
	scripts/install-deps test $(BUILD)
	cmake -S . -B $(BUILD) -DHETRACE_TESTS=ON -DHETRACE_WERROR=ON
	cmake --build $(BUILD) --parallel $(JOBS)

test: developer-build
	cd $(BUILD) && ctest --output-on-failure --parallel $(JOBS)

lint: developer-build
	scripts/install-deps lint $(BUILD)
	scripts/lint $(BUILD)

sanitize:
	scripts/sanitize address
	scripts/sanitize thread

bench: developer-build
	scripts/install-deps bench $(BUILD)
	for each in bench/run.py bench/*/run.py; do \
		echo "== $$each" && python3 -B $$each --build $(BUILD) || exit; done

clean:
	rm -rf $(BUILD)
