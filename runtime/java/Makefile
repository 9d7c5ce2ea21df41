# This builds the library, and the adapters in ../jvm.
# It needs JDK 17 or later and Maven. PYTHON must have onnxbake and its test group: the default is set up.
VENV_PYTHON := ../../.venv/bin/python
PYTHON ?= $(VENV_PYTHON)
ONNXBAKE_CASES ?= target/cases
override ONNXBAKE_CASES := $(abspath $(ONNXBAKE_CASES))
export ONNXBAKE_CASES
export ORT_DISABLE_TELEMETRY := 1

CASES := $(ONNXBAKE_CASES)/cases.json
MVN := MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC" mvn --batch-mode --no-transfer-progress $(MAVEN_FLAGS)
ALL_MODULES := --file ../jvm
ONNXBAKE := $(PYTHON) -m onnxbake.scripts.cli
BUILD := $(ONNXBAKE) build
COPY_DEPENDENCIES := org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
CLASSES := target/classes:target/dependency/*
EXAMPLE := java -cp "$(CLASSES)"
SEARCH_BUNDLES := target/real/embedder.onnx target/real/reranker.onnx

.PHONY: test python fixtures lint format dist publish classpath soak soak-streams benchmark real kit kit-tools notes tickets
.PHONY: adapter-benchmarks interfaces reuse

test:
	$(MAKE) -j2 fixtures lint
	$(MVN) $(ALL_MODULES) test --activate-profiles other-runtime -DforkCount=2 -DargLine=-XX:TieredStopAtLevel=1

fixtures: $(CASES) python
	PYTHONPATH=../..:$$PYTHONPATH $(PYTHON) -m tests.support.cases.java_fixtures $(ONNXBAKE_CASES) target/fixtures

# The format, the compiler's warnings, and that Android has every API.
lint:
	$(MVN) $(ALL_MODULES) spotless:check test-compile

format:
	$(MVN) $(ALL_MODULES) spotless:apply

# Lays the jars out as a Maven repository.
DIST ?= $(abspath ../../dist)
DEPLOY := $(MVN) $(ALL_MODULES) --projects ../java,langchain4j,spring-ai deploy -Dmaven.test.skip -Dmaven.install.skip
dist:
	$(DEPLOY) --activate-profiles dist "-DaltDeploymentRepository=dist::file://$(DIST)/maven"

# Signs the jars and sends them to Maven Central, under a GROUP that you own. It edits the POMs.
publish:
	$(if $(and $(GROUP),$(REPOSITORY)),,$(error set GROUP and REPOSITORY, as docs/publishing.md says))
	perl -pi -e 's/<groupId>onnxbake</<groupId>$(GROUP)</' pom.xml ../jvm/pom.xml ../jvm/*/pom.xml
	$(DEPLOY) --activate-profiles dist,central "-Drepository.url=$(REPOSITORY)"

# 10,000 calls on 8 threads. The heap is resident from the start, so any growth is native.
soak: $(CASES)
	$(MVN) test -Dtest=Soak -DargLine="-Xms64m -Xmx64m -XX:+AlwaysPreTouch -XX:TieredStopAtLevel=1"

# 1,000 streams, of which a third are abandoned. BUNDLE needs a state of a megabyte or more.
# With JVM_FLAGS=-XX:+DisableExplicitGC, dropped streams leak, and it fails.
BUNDLE ?= target/real/chat.onnx
soak-streams: $(BUNDLE)
	$(MVN) test -Dtest=StreamSoak -Dbundle=$(abspath $(BUNDLE)) \
	  -DargLine="-Xms1g -Xmx1g -Xmn900m -XX:+UseSerialGC -XX:+AlwaysPreTouch -XX:TieredStopAtLevel=1 $(JVM_FLAGS)"

ADAPTERS := ../jvm/langchain4j/target/classes:../jvm/spring-ai/target/classes:../jvm/target/dependency/*
WITH_ADAPTERS := java -cp "target/classes:$(ADAPTERS):target/benchmarks"
adapter-benchmarks:
	$(MVN) $(ALL_MODULES) --projects ../java,langchain4j,spring-ai compile $(COPY_DEPENDENCIES) \
	  -DincludeScope=runtime -DexcludeArtifactIds=onnxbake -DoutputDirectory=$(abspath ../jvm/target/dependency) >&2 </dev/null
	javac -proc:none -nowarn -cp "target/classes:$(ADAPTERS)" -d target/benchmarks ../jvm/benchmarks/*.java

# The program of `python -m benchmarks interfaces`, which talks to it on stdin and stdout.
interfaces: adapter-benchmarks
	$(WITH_ADAPTERS) Interfaces

# `python -m benchmarks java reuse`. The heap is resident from the start, so any growth is native.
reuse: adapter-benchmarks
	$(WITH_ADAPTERS) Reuse time $(BUNDLES)
	$(WITH_ADAPTERS) -Xms128m -Xmx128m -XX:+AlwaysPreTouch Reuse memory $(BUNDLES)

# PROGRAM is Loading, Batching or Schemas, and BUNDLES are full paths. Loading starts its own class again.
benchmark: classpath
	javac -cp "$(CLASSES)" -d target/benchmarks benchmarks/$(PROGRAM).java
	java -cp "$(CLASSES):target/benchmarks" $(PROGRAM) $(BUNDLES)

# The library and ONNX Runtime, for programs of one file. Maven logs to stderr, to leave stdout to them.
classpath:
	$(MVN) compile $(COPY_DEPENDENCIES) -DincludeScope=runtime >&2

# The examples with real weights. They take about 1.4 GB of downloads.
real: classpath $(SEARCH_BUNDLES) target/real/chat.onnx target/real/summary.onnx target/real/answer.onnx
	$(EXAMPLE) examples/Summarize.java target/real/summary.onnx ../../tests/data/article.txt | grep nation
	$(EXAMPLE) examples/Ask.java target/real/answer.onnx "Who won?" "The race was won by Ada." | grep -x Ada
	$(EXAMPLE) examples/Chat.java target/real/chat.onnx "What is the capital of France?" | grep Paris
	$(EXAMPLE) examples/Search.java target/real/embedder.onnx target/real/reranker.onnx examples/notes \
	  "How do I fix a flat tire?" | head -1 | grep bicycle
	$(MVN) $(COPY_DEPENDENCIES) -DincludeArtifactIds=gson -DoutputDirectory=target/gson
	java -cp "$(CLASSES):target/gson/*" examples/Ticket.java target/real/chat.onnx \
	  "I was charged twice this month." | grep '^Triage\[category='

# The tests of LangChain4j's kit that ask for facts, which only a larger model knows. It is a
# download of 3.4 GB.
kit: target/real/large.onnx $(CASES)
	$(MVN) $(ALL_MODULES) --projects ../java,langchain4j test -Dtest='*ChatKitTest' \
	  -Dsurefire.failIfNoSpecifiedTests=false -Dchat.bundle=$(abspath $<)

# The kit's tests of tools, with a model that was trained to call them. It is a download of 5.1 GB.
kit-tools: target/real/agent.onnx $(CASES)
	$(MVN) $(ALL_MODULES) --projects ../java,langchain4j test -Dtest='*ChatKitTest#*_tool*' \
	  -Dsurefire.failIfNoSpecifiedTests=false -Dchat.bundle=$(abspath $<)

# Starts the Spring Boot example with real bundles, and asks it about a note and about an order.
notes: target/real/agent.onnx $(SEARCH_BUNDLES) $(CASES)
	$(MVN) $(ALL_MODULES) --projects ../java,spring-ai,notes test -Dtest=RealNotes \
	  -Dsurefire.failIfNoSpecifiedTests=false -Dbundles=$(abspath target/real)

# Turns 20 support tickets into records through both frameworks, and counts the errors.
tickets: $(BUNDLE)
	$(MVN) $(ALL_MODULES) --projects ../java,langchain4j,spring-ai --fail-at-end test -Dtest=RealTickets \
	  -Dsurefire.failIfNoSpecifiedTests=false -Dbundle=$(abspath $(BUNDLE))

target/real/chat.onnx: BAKE := HuggingFaceTB/SmolLM2-135M-Instruct --precision int8 --with messages,stream,grammar
target/real/large.onnx: BAKE := HuggingFaceTB/SmolLM2-1.7B-Instruct --precision int4 --with messages,stream,grammar
target/real/agent.onnx: BAKE := ibm-granite/granite-3.3-2b-instruct --precision int8 --with tools,stream
target/real/embedder.onnx: BAKE := sentence-transformers/all-MiniLM-L6-v2
target/real/reranker.onnx: BAKE := cross-encoder/ms-marco-MiniLM-L6-v2
target/real/summary.onnx: BAKE := google-t5/t5-small --preset summarization
target/real/answer.onnx: BAKE := deepset/bert-base-cased-squad2
target/real/%.onnx: | python
	mkdir -p $(@D)
	$(BUILD) $(BAKE) -o $@

$(CASES): | python
	PYTHONPATH=../..:$$PYTHONPATH $(PYTHON) -m tests.support.cases.consumer_cases $(ONNXBAKE_CASES)

python:
ifeq ($(PYTHON),$(VENV_PYTHON))
	$(MAKE) -C ../.. PYTHON=python3 .venv/.linked .venv/.tools
endif
