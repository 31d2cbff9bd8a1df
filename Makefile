# Every target sets up what it needs in a local virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --disable-pip-version-check $(PIP_ARGS)
PYTEST := -m pytest --numprocesses=auto --dist=worksteal
# The build, cython-lint and asv call other programs of the environment.
export PATH := $(PATH):$(abspath $(BIN))

.PHONY: example test packaging lint docs plots sanitize floors race asv dist manylinux macos windows clean FORCE

example: $(VENV)/installed $(VENV)/example.group
	$(BIN)/python examples/wages.py
	$(BIN)/python examples/recidivism.py

# Each core runs tests of its own, so BLAS would gain nothing by threads.
test: $(VENV)/installed $(VENV)/test.group
	OMP_NUM_THREADS=1 $(RUN) $(BIN)/python $(PYTEST) -m "not packaging" $(ARGS)

# This test compiles everything a second time, from the sdist.
packaging: $(VENV)/installed $(VENV)/test.group
	$(BIN)/python -m pytest -m packaging $(ARGS)

lint: $(VENV)/test.group $(VENV)/lint.group
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/cython-lint $$(find src tests -name '*.pyx' -o -name '*.pxd')
	$(BIN)/mypy

docs: $(VENV)/installed $(VENV)/docs.group
	$(BIN)/python -m sphinx --quiet --fresh-env --fail-on-warning --conf-dir docs . build/docs
	@echo "The manual is at build/docs/index.html"

plots: $(VENV)/installed $(VENV)/test.group
	$(BIN)/python tools/pages.py --only plots $(ARGS)

# Python itself is not instrumented, so GCC's runtime is preloaded; and Python leaks on exit.
sanitize:
	$(MAKE) test VENV=build/sanitize ARGS="--capture=sys $(ARGS)" \
	  SETUP="-Db_sanitize=address,undefined -Ddebug=true -Doptimization=1 -Dc_args=-fno-sanitize-recover=all" \
	  RUN="LD_PRELOAD='$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)' ASAN_OPTIONS=detect_leaks=0"

floors: build/floors.txt
	$(MAKE) test VENV=build/floors PIP_ARGS="--constraint $<"

race: $(VENV)/installed $(VENV)/test.group $(VENV)/bench.group
	$(BIN)/python -m benchmarks.race $(ARGS)

asv: $(VENV)/installed $(VENV)/test.group $(VENV)/bench.group
	$(BIN)/asv machine --yes
	$(BIN)/asv run --python=same --show-stderr $(ARGS)

dist: $(VENV)/test.group
	$(BIN)/python -m build

manylinux macos windows: $(VENV)/wheels.group
	$(BIN)/python tools/platforms.py $@ $(ARGS)

clean:
	rm -rf $(VENV) build dist .asv

$(VENV)/tools: pyproject.toml
	@echo "Setting up $(VENV) with the build tools"
	@$(PYTHON) -m venv $(VENV)
	@$(PIP) --quiet "pip>=25.1"
	@$(PIP) --quiet --group build
	@touch $@

.PRECIOUS: $(VENV)/%.group
$(VENV)/%.group: $(VENV)/tools
	@echo "Installing the $* group of pyproject.toml"
	@$(PIP) --quiet --group $*
	@touch $@

# Meson lists the kernels' folders only when it sets up, so it must be told when they change.
KERNELS := $(sort $(wildcard $(addprefix src/fastml/_kernels/*/*.,pyx pyi py)))
$(VENV)/kernels: FORCE | $(VENV)/tools
	@echo $(KERNELS) | cmp -s - $@ || echo $(KERNELS) > $@

# An editable install: importing fastml rebuilds any kernel that has changed. pip shows the
# compiler's progress only when it is verbose.
$(VENV)/installed: $(VENV)/tools $(VENV)/kernels
	@echo "Compiling fastml, which takes a few minutes the first time"
	@PATH="$(abspath $(BIN)):$$PATH" CYTHON="$(abspath $(BIN))/cython" \
	  $(PIP) --verbose --no-build-isolation --editable . -Cbuild-dir=$(VENV)/build $(SETUP:%=-Csetup-args=%)
	@touch $@

# Each requirement "name>=version" of pyproject.toml, as the constraint "name==version".
build/floors.txt: pyproject.toml
	@mkdir -p build
	sed -E 's/\[[a-z,]+\]//g' $< | grep -oE '"[a-z-]+>=[0-9.]+' | sed 's/"//; s/>=/==/' | sort -u > $@
