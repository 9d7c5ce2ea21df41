# Each target installs what it needs. Node has to be there, and for tests a PYTHON with onnxbake.
PYTHON ?= python3
ONNXBAKE_CASES ?= build/cases
PORT ?= 8000
export ONNXBAKE_CASES
export ORT_DISABLE_TELEMETRY := 1

BIN := node_modules/.bin
INSTALLED := node_modules/.package-lock.json
PEER_VERSION := 4.3.2
TEST := node --test --test-reporter=spec --test-concurrency=2
IN_BROWSER := browser demo demo-stream
IN_NODE := $(filter-out $(IN_BROWSER),$(patsubst test/%.test.ts,%,$(wildcard test/*.test.ts)))

.PHONY: demo build dist lint test test-node test-browser fixtures chromium peer

demo: build
	node build/demo/serve.js $(PORT)

build: $(INSTALLED)
	npm run --silent build

# npm packs the licence only if it is beside package.json.
DIST ?= ../../dist
dist: $(INSTALLED)
	mkdir -p "$(DIST)"
	cp ../../LICENSE LICENSE
	npm pack --loglevel error --pack-destination "$(DIST)"

lint: $(INSTALLED)
	$(BIN)/biome ci --error-on-warnings .

# In parallel, because much of the time goes into waiting for downloads.
test:
	$(MAKE) --jobs --output-sync --no-print-directory lint test-node test-browser

test-node: build fixtures
	$(TEST) $(IN_NODE:%=build/test/%.test.js)

test-browser: build fixtures chromium
	$(TEST) $(IN_BROWSER:%=build/test/%.test.js)

# A bake never replaces a data file, so an old one would give the new one another name.
fixtures: $(ONNXBAKE_CASES)/cases.json
	rm -rf build/fixtures
	$(PYTHON) test/fixtures.py $(ONNXBAKE_CASES) build/fixtures

$(ONNXBAKE_CASES)/cases.json:
	PYTHONPATH=../..:$$PYTHONPATH $(PYTHON) -m tests.support.cases.consumer_cases $(ONNXBAKE_CASES)

chromium:
	@command -v chromium >/dev/null && exit; \
	if [ "$$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then \
		echo "chromium is not on PATH: install it, as with 'sudo apt-get install chromium'" >&2; exit 1; \
	fi; \
	apt-get update -qq && apt-get install -qq --no-install-recommends chromium >/dev/null

# Only `python -m benchmarks javascript` needs transformers.js, so it stays out of package.json.
peer: build/peer/$(PEER_VERSION)

build/peer/$(PEER_VERSION):
	npm install --prefix build/peer --ignore-scripts --no-audit --no-fund \
		@huggingface/transformers@$(PEER_VERSION)
	touch $@

# onnxruntime-node's install script would only download the CUDA provider.
$(INSTALLED): package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund
