# Each target sets up what it needs, in .venv. Only Python 3.11 or later has to be there.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# uv installs torch in a tenth of pip's time. It compiles nothing, so Python must keep its bytecode.
UV := env UV_NATIVE_TLS=1 $(BIN)/uv pip install --quiet --python $(BIN)/python
unexport PYTHONDONTWRITEBYTECODE
export ORT_DISABLE_TELEMETRY := 1
PYTEST := env PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(BIN)/python -m pytest -p xdist -n 2 --dist loadfile
SOURCE_FOLDERS := $(shell find builders graphs runtime/python scripts -type d -not -name __pycache__)

CASES := $(VENV)/cases
WRAPPER := PYTHON=$(abspath $(BIN)/python) ONNXBAKE_CASES=$(abspath $(CASES))

.PHONY: demo test test-oldest test-install test-java test-js test-spark test-slow lint benchmark
.PHONY: test-android dist dist-python dist-java dist-js version

demo: $(VENV)/.linked
	$(BIN)/onnxbake build google-t5/t5-small -o t5.onnx --preset translation_en_to_de
	$(BIN)/onnxbake run t5.onnx "The house is wonderful."

test: $(VENV)/.linked $(VENV)/.tools
	$(PYTEST)

# On the oldest version that pyproject.toml allows of each dependency, with Optimum.
test-oldest: $(VENV)/.linked $(VENV)/.tools $(VENV)/.oldest
	PYTHONPATH=$(abspath $(VENV)/oldest) $(PYTEST) -m "(floors or oldest or optimum or pipeline) and not slow"

test-install: $(VENV)/.linked $(VENV)/.tools
	$(PYTEST) -n 0 -m install tests/project/test_install.py

test-java test-js: test-%: $(CASES)/cases.json
	$(MAKE) -C runtime/$* test $(WRAPPER)

test-android: $(CASES)/cases.json
	$(MAKE) -C runtime/android test $(WRAPPER)

test-spark: $(VENV)/.linked $(VENV)/.tools $(VENV)/.spark
	$(PYTEST) -n 0 -m spark tests/runtime/test_spark.py tests/released

# The programs that `inspect` prints in C, Go and Rust.
.PHONY: test-programs
test-programs: $(VENV)/.linked $(VENV)/.tools $(VENV)/.compilers
	PATH="$$PATH:$(abspath $(VENV)/compilers/bin)" $(PYTEST) --dist loadgroup -m programs tests/scripts/test_programs.py

# On emulated ARM processors. It needs apt on x86-64. The short form leaves out what is marked slow.
.PHONY: test-arm test-arm-short
test-arm test-arm-short: $(VENV)/.linked $(VENV)/.tools $(addprefix $(VENV)/arm64/onnxruntime-,1.23.0 1.28.0 newest)
	$(PYTEST) --dist loadgroup -m "arm$(if $(filter %-short,$@), and not slow)" tests/arm

test-slow: $(VENV)/.linked $(VENV)/.tools $(VENV)/.oldest
	$(PYTEST) -m "slow and not pipeline and not arm"
	PYTHONPATH=$(abspath $(VENV)/oldest) $(PYTEST) -m "slow and pipeline"

lint: $(VENV)/.linked $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: $(VENV)/.linked $(VENV)/.tools $(VENV)/.benchmark $(VENV)/.onnx-backend
	$(BIN)/python -m benchmarks

dist: dist-python dist-java dist-js

# The wheel is built from the sdist.
dist-python: $(VENV)/.created
	env UV_NATIVE_TLS=1 $(BIN)/uv build --quiet --python $(BIN)/python --out-dir dist

dist-java dist-js: dist-%:
	$(MAKE) -C runtime/$* dist DIST=$(abspath dist)

# `make version VERSION=1.2.3` gives that version to every package, and to the docs.
version:
	@echo "$(VERSION)" | grep -Eqx '[0-9]+\.[0-9]+\.[0-9]+' || { echo "give a VERSION such as 1.2.3" >&2; exit 1; }
	npm version --prefix runtime/js --no-git-tag-version --allow-same-version "$(VERSION)"
	perl -0pi -e 's/(\nversion = "|onnxbake[-:]|onnxbake[\w-]*<\/artifactId>\s*<version>)\d+\.\d+\.\d+/$${1}$(VERSION)/g' \
		pyproject.toml runtime/java/pom.xml runtime/jvm/pom.xml runtime/jvm/*/pom.xml runtime/android/pom.xml README.md docs/*.md

$(CASES)/cases.json: $(VENV)/.linked $(VENV)/.tools $(shell find builders graphs runtime/python tests -name '*.py')
	$(BIN)/python -m tests.support.cases.consumer_cases $(CASES)

$(VENV)/.created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: run make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	touch $@

# The strict mode links each file into one package, which mypy needs. A new file needs a new link.
$(VENV)/.linked: $(VENV)/.created pyproject.toml $(SOURCE_FOLDERS)
	$(UV) --reinstall-package onnxbake -e . --config-setting editable_mode=strict
	touch $@

$(VENV)/.tools: pyproject.toml | $(VENV)/.linked
	$(UV) --group test --group lint
	touch $@

# whisper.cpp is compiled here, so that it uses all the instructions of this processor.
$(VENV)/.spark $(VENV)/.benchmark: $(VENV)/.%: $(VENV)/.tools
	$(UV) --group $* --no-binary pywhispercpp
	touch $@

# This folder goes in front of .venv, whose torch it uses: a second one would take gigabytes.
$(VENV)/.oldest: $(VENV)/.created pyproject.toml
	rm -rf $(VENV)/oldest
	echo torch | $(UV) --target $(VENV)/oldest --resolution lowest-direct --excludes - \
		--requirements pyproject.toml --extra extensions --extra grammar --extra optimum
	touch $@

# The ONNX backend of sentence-transformers needs Optimum, and so an older transformers.
$(VENV)/.onnx-backend: $(VENV)/.created
	printf 'torch\nnumpy\nonnxruntime\n' | $(UV) --target $(VENV)/onnx-backend --excludes - 'sentence-transformers[onnx]'
	touch $@

# An emulator of arm64 with its Python, and there a version of ONNX Runtime, such as 1.23.0 or newest.
$(VENV)/arm64/bin/python: tests/arm/emulator.sh | $(VENV)/.created
	tests/arm/emulator.sh $(VENV)/arm64

$(VENV)/arm64/onnxruntime-%: | $(VENV)/arm64/bin/python
	$(UV) --target $@.partial --python-version 3.13 --python-platform aarch64-manylinux_2_28 --no-deps \
		numpy onnxruntime$(if $(filter newest,$*),,==$*)
	mv $@.partial $@

# Any compiler that the system lacks comes from conda-forge.
$(VENV)/.compilers: | $(VENV)/.created
	set -- $$(command -v cc >/dev/null || echo c-compiler) $$(command -v go >/dev/null || echo go) \
		$$(command -v cargo >/dev/null || echo rust); \
	[ $$# = 0 ] || micromamba create --quiet --yes --prefix $(abspath $(VENV)/compilers) --channel conda-forge "$$@" \
		|| { echo "install micromamba, or else: $$*" >&2; exit 1; }
	touch $@
