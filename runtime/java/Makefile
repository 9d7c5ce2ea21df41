# Needs JDK 17 or later and Maven. PYTHON must have onnxbake and its test group: the default is set up.
VENV_PYTHON := ../../.venv/bin/python
PYTHON ?= $(VENV_PYTHON)
ONNXBAKE_CASES ?= target/cases
override ONNXBAKE_CASES := $(abspath $(ONNXBAKE_CASES))
export ONNXBAKE_CASES

CASES := $(ONNXBAKE_CASES)/cases.json
MVN := MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC" mvn --batch-mode --no-transfer-progress $(MAVEN_FLAGS)
BUILD := $(PYTHON) -m onnxbake.scripts.cli build
EXAMPLE := java -cp "target/classes:target/dependency/*"

.PHONY: test python fixtures lint format classpath soak soak-streams stream-timing real arm64

test:
	$(MAKE) -j2 fixtures lint
	$(MVN) surefire:test -DforkCount=2 -DargLine=-XX:TieredStopAtLevel=1

fixtures: $(CASES) python
	PYTHONPATH=../..:$$PYTHONPATH $(PYTHON) -m tests.support.java_fixtures $(ONNXBAKE_CASES) target/fixtures

# The format, the compiler's warnings, and that Android has every API.
lint:
	$(MVN) spotless:check test-compile

format:
	$(MVN) spotless:apply

# 10,000 calls on 8 threads. The heap is resident from the start, so any growth is native.
soak: $(CASES)
	$(MVN) test -Dtest=Soak -DargLine="-Xms64m -Xmx64m -XX:+AlwaysPreTouch -XX:TieredStopAtLevel=1"

# 1,000 streams, of which a third are abandoned. BUNDLE needs a state of a megabyte or more.
# With JVM_FLAGS=-XX:+DisableExplicitGC, dropped streams leak, and it fails.
BUNDLE ?= target/smollm2-stream.onnx
soak-streams: $(BUNDLE)
	$(MVN) test -Dtest=StreamSoak -Dbundle=$(abspath $(BUNDLE)) \
	  -DargLine="-Xms1g -Xmx1g -Xmn900m -XX:+UseSerialGC -XX:+AlwaysPreTouch -XX:TieredStopAtLevel=1 $(JVM_FLAGS)"

target/smollm2-stream.onnx: | python
	mkdir -p target
	$(BUILD) HuggingFaceTB/SmolLM2-135M-Instruct -o $@ --precision int8 --with stream

# With --silent it prints one line of JSON. PLAIN and STREAMING are the full paths of two bundles.
stream-timing: classpath
	$(EXAMPLE) benchmarks/StreamTiming.java "$$PLAIN" "$$STREAMING" "$$TEXT" $(TOKENS) $(THREADS) $(REPEATS)

# The library and ONNX Runtime, for programs of one file. Maven logs to stderr, to leave stdout to them.
classpath:
	$(MVN) compile org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DincludeScope=runtime >&2

# The examples with real weights. They take about 1.4 GB of downloads.
real: python classpath
	$(BUILD) google-t5/t5-small -o target/real.onnx --preset summarization
	$(EXAMPLE) examples/Summarize.java target/real.onnx ../../tests/data/article.txt | grep nation
	$(BUILD) deepset/bert-base-cased-squad2 -o target/real.onnx
	$(EXAMPLE) examples/Ask.java target/real.onnx "Who won?" "The race was won by Ada." | grep -x Ada
	$(BUILD) HuggingFaceTB/SmolLM2-135M-Instruct -o target/real.onnx --with messages,stream
	$(EXAMPLE) examples/Chat.java target/real.onnx "What is the capital of France?" | grep Paris
	$(BUILD) sentence-transformers/all-MiniLM-L6-v2 -o target/real.onnx
	$(BUILD) cross-encoder/ms-marco-MiniLM-L6-v2 -o target/reranker.onnx
	$(EXAMPLE) examples/Search.java target/real.onnx target/reranker.onnx examples/notes "How do I fix a flat tire?" \
	  | head -1 | grep bicycle
	rm target/real.onnx target/reranker.onnx

# The cases of tiny T5 on an emulated arm64 JVM. It needs Debian 12 on x86-64.
arm64: $(CASES) target/arm64/bin/java
	$(MVN) test -Dtest=CasesTest -Dcases=t5 -Djvm=$(abspath target/arm64/bin/java)

target/arm64/bin/java: arm64.sh
	./arm64.sh target/arm64

$(CASES): | python
	PYTHONPATH=../..:$$PYTHONPATH $(PYTHON) -m tests.support.consumer_cases $(ONNXBAKE_CASES)

python:
ifeq ($(PYTHON),$(VENV_PYTHON))
	$(MAKE) -C ../.. PYTHON=python3 .venv/.linked .venv/.tools
endif
