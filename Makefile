BIN := .venv/bin

.PHONY: demo test test-oldest test-socketcan test-lerobot mutate lint bench set-up-base set-up-dev set-up-test

demo: set-up-base
	$(BIN)/controlsvc demo

test: set-up-test
	$(BIN)/python -m pytest -n 2 --dist worksteal
	$(BIN)/coverage run -m pytest -q -k 'interpreted or every_event' tests/runtime
	$(BIN)/coverage report

test-oldest:
	tools/test-oldest $(or $(PYTHON),python3.10)

test-socketcan: set-up-dev
	tests/socketcan/run $(BIN)/python

test-lerobot: set-up-dev
	tools/test-lerobot

mutate: set-up-dev
	$(BIN)/python -m pip install --quiet --constraint constraints.txt mutmut
	$(BIN)/python tools/mutate.py $(PARTS)

lint: set-up-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: set-up-dev
	$(BIN)/python -m benchmarks

set-up-base set-up-dev set-up-test: set-up-%:
	@tools/set-up $*
