# CMake does the work; docs/contributing.md describes each target.
BUILD ?= build
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory
export OVERSPILL_BUILD = $(abspath $(BUILD))

.PHONY: all demo test gpu-check torch test-torch real examples soak bench wheel sdist deb lint format clean

all: $(BUILD)/Makefile
	@cmake --build $(BUILD) --parallel $(JOBS) -- --quiet

$(BUILD)/Makefile:
	@scripts/setup build
	@cmake -S . -B $(BUILD) -G 'Unix Makefiles' -DOVERSPILL_DEV=ON -DOVERSPILL_SANITIZE=$(SANITIZE) \
		-DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF --log-level=WARNING

demo: all
	@scripts/demo

test: all
	@scripts/setup test
	@cd $(BUILD) && ctest --parallel $(JOBS) --output-on-failure $(CTEST)

gpu-check: all
	@python3 -m tools.gpu_check

torch: all
	@scripts/install-torch $(TORCH)

# The other files of tests need packages that only the default PyTorch can import.
test-torch: torch
	@printf '%s\n' $(patsubst %,tests/pytorch/test_%.py,$(if $(TORCH),allocators no_retry,*)) | \
		TEST_TORCH=$(TORCH) xargs -P $(JOBS) -n 1 python3 -m unittest

real: all
	@python3 -m tests.real $(REAL)

examples: torch
	@python3 examples/run_all.py

soak: all
	@python3 -m tests.cuda.soak $(SOAK)

bench: all
	@python3 -m bench $(BENCH)

wheel sdist deb:
	@packaging/build $@

lint format: all
	@scripts/$@

clean:
	rm -rf $(BUILD) dist
