# Every target sets up what it needs in a local virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# The build, cython-lint and asv call other programs of the environment.
export PATH := $(PATH):$(abspath $(BIN))

.PHONY: example test lint sanitize race asv dist clean

example: $(VENV)/example.group
	$(BIN)/python examples/wages.py
	$(BIN)/python examples/recidivism.py

test: $(VENV)/test.group
	$(RUN) $(BIN)/python -m pytest $(ARGS)

lint: $(VENV)/test.group $(VENV)/lint.group
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/cython-lint $$(find src tests -name '*.pyx' -o -name '*.pxd')
	$(BIN)/mypy

# Python itself is not instrumented, so GCC's runtime is preloaded; and Python leaks on exit.
sanitize:
	$(MAKE) test VENV=build/sanitize ARGS="--capture=sys -m 'not packaging' $(ARGS)" \
	  SETUP="-Db_sanitize=address,undefined -Ddebug=true -Doptimization=1 -Dc_args=-fno-sanitize-recover=all" \
	  RUN="LD_PRELOAD='$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)' ASAN_OPTIONS=detect_leaks=0"

race: $(VENV)/test.group $(VENV)/bench.group
	$(BIN)/python -m benchmarks.race $(ARGS)

asv: $(VENV)/test.group $(VENV)/bench.group
	$(BIN)/asv machine --yes
	$(BIN)/asv run --python=same --show-stderr $(ARGS)

dist: $(VENV)/test.group
	$(BIN)/python -m build

clean:
	rm -rf $(VENV) build dist .asv

# An editable install: importing fastml rebuilds any kernel that has changed.
$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) "pip>=25.1"
	$(PIP) --group build
	PATH="$$(cd $(BIN) && pwd):$$PATH" CYTHON="$$(cd $(BIN) && pwd)/cython" \
	  $(PIP) --no-build-isolation --editable . -Cbuild-dir=$(VENV)/build $(SETUP:%=-Csetup-args=%)
	touch $@

.PRECIOUS: $(VENV)/%.group
$(VENV)/%.group: $(VENV)/installed
	$(PIP) --group $*
	touch $@
