# This builds the example's APK with Android's own tools but without its SDK, and runs the library
# on ONNX Runtime's Android package. It needs x86-64 Debian with gcc, JDK 17 or later, and Maven.
PYTHON ?= ../../.venv/bin/python
ONNXBAKE_CASES ?= ../../.venv/cases
override ONNXBAKE_CASES := $(abspath $(ONNXBAKE_CASES))
export ONNXBAKE_CASES
export ORT_DISABLE_TELEMETRY := 1
export LC_ALL := C.UTF-8

QUICK := -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
MVN := MAVEN_OPTS="$(QUICK)" mvn --batch-mode --quiet $(MAVEN_FLAGS)
JDK := $(shell java -XshowSettings:properties -version 2>&1 | sed -n 's/ *java.home = //p')

# This joins a list of files with colons.
EMPTY :=
path = $(subst $(EMPTY) $(EMPTY),:,$(strip $1))

JARS := target/jars
ANDROID := $(JARS)/provided/android-all.jar
KOTLIN := $(JARS)/compile/kotlin-stdlib.jar $(JARS)/compile/annotations.jar
LIBRARIES := $(JARS)/compile/onnxbake.jar target/aar/classes.jar $(KOTLIN)
TOOL := java $(QUICK) -cp "$(JARS)/runtime/*:$(JARS)/compile/*:$(JARS)/test/*"
R8 := java $(QUICK) -cp $(JARS)/runtime/r8.jar com.android.tools.r8.R8 --release --lib $(JDK) --lib $(ANDROID)
SDK := $(abspath target/sdk)
SDK_LIBRARIES := $(addprefix $(SDK)/usr/lib/,. x86_64-linux-gnu x86_64-linux-gnu/android p7zip 7zip)
SDK_TOOL := LD_LIBRARY_PATH=$(call path,$(SDK_LIBRARIES)) $(SDK)/usr/bin
JUNIT := $(QUICK) -cp "target/shrunk.jar:$(JARS)/test/*" onnxbake.AsAndroid execute \
  --disable-banner --disable-ansi-colors --details summary --fail-if-no-tests

.PHONY: test apk real memory format
.DELETE_ON_ERROR:
.SECONDARY:

# The shared cases, the APK and the example's logic, on shrunk classes and the x86_64 library.
test: target/shrunk.jar target/tiny.apk target/x86_64/libc.so
	LD_LIBRARY_PATH=target/x86_64 java $(JUNIT) -c onnxbake.CasesTest -c onnxbake.ApkTest -c onnxbake.ExampleTest

# Makes target/chat.apk, signed with a throwaway key, with the file BUNDLE as its asset.
apk:
	$(if $(BUNDLE),,$(error set BUNDLE to the full path of a bundle with messages and stream))
	mkdir -p target
	cp "$(BUNDLE)" target/chat.onnx
	$(MAKE) target/chat.apk

# A real model streams an answer from the APK, on the arm64 library under emulation.
real: real-int8 real-int4
real-%: target/%.apk target/shrunk.jar target/arm64-v8a/libc.so target/emulator/bin/arm64
	target/emulator/bin/arm64 -E LD_LIBRARY_PATH=target/arm64-v8a -E LD_PRELOAD=target/arm64-v8a/canary.so \
	  target/emulator/root/usr/lib/jvm/java-21-openjdk-arm64/bin/java -Dapk=$< $(JUNIT) -c onnxbake.RealChat

# The memory of a chat with that model, on the x86_64 library. The heap is resident from the start.
FOOTPRINT := LD_LIBRARY_PATH=target/x86_64 java -Xms96m -Xmx96m -XX:+AlwaysPreTouch
memory: target/int8.apk target/int4.apk target/shrunk.jar target/x86_64/libc.so
	$(FOOTPRINT) -Dapk=target/int8.apk -Dweights=MAPPED $(JUNIT) -c onnxbake.Footprint
	$(FOOTPRINT) -Dapk=target/int8.apk -Dweights=IN_PLACE $(JUNIT) -c onnxbake.Footprint
	$(FOOTPRINT) -Dapk=target/int4.apk -Dweights=MAPPED $(JUNIT) -c onnxbake.Footprint

format:
	$(MVN) --non-recursive spotless:apply

target/tiny.onnx: $(ONNXBAKE_CASES)/cases.json
	mkdir -p target
	cp $(ONNXBAKE_CASES)/chat-int8.onnx $@

target/int8.onnx target/int4.onnx: target/%.onnx: | $(PYTHON)
	mkdir -p target
	$(PYTHON) -m onnxbake.scripts.cli build HuggingFaceTB/SmolLM2-135M-Instruct --precision $* --with messages,stream -o $@

../../.venv/bin/python:
	$(MAKE) -C ../.. PYTHON=python3 .venv/.linked

$(abspath ../../.venv/cases/cases.json):
	$(MAKE) -C ../.. PYTHON=python3 .venv/cases/cases.json

target/aar/classes.jar: pom.xml ../java/pom.xml $(wildcard ../python/opening/*.json) $(shell find ../java/src/main)
	rm -rf $(JARS) $(@D)
	$(MVN) spotless:check package -Dmaven.test.skip
	mkdir -p $(@D)
	cd $(@D) && jar --extract --file ../jars/compile/onnxruntime-android.aar
	touch $@

target/sdk/usr/bin/aapt2: debian.sh
	./debian.sh target/sdk aapt zipalign apksigner libapksig-java
	touch $@

target/example.jar: $(wildcard example/*.kt) target/aar/classes.jar
	$(TOOL) org.jetbrains.kotlin.cli.jvm.K2JVMCompiler -Werror -no-stdlib -no-reflect \
	  -cp $(call path,$(LIBRARIES) $(ANDROID)) -d $@ example

target/AndroidManifest.xml: example/AndroidManifest.xml target/aar/classes.jar
	$(TOOL) MergeManifests.java $< target/aar/AndroidManifest.xml > $@

# As in Gradle, the only rules are those that keep the manifest's classes, the AAR's and our jar's.
target/dex.zip: target/example.jar target/AndroidManifest.xml target/sdk/usr/bin/aapt2
	$(SDK_TOOL)/aapt2 link -I $(ANDROID) --manifest target/AndroidManifest.xml \
	  --proguard target/manifest.pro -o target/manifest.zip
	$(R8) --min-api 24 --pg-conf target/manifest.pro --pg-conf target/aar/proguard.txt \
	  --pg-map-output target/dex-names.txt --output $@ $< $(LIBRARIES)

target/key.p12:
	mkdir -p target
	keytool -genkeypair -keystore $@ -storepass android -keyalg RSA -validity 10000 -dname CN=Example

# Every file is stored, as Gradle's noCompress has it for the asset.
target/%.apk: target/%.onnx target/dex.zip target/key.p12
	rm -rf $@.d
	mkdir -p $@.d/assets $@.d/lib
	ln $< $@.d/assets/chat.onnx
	cp -rl target/aar/jni/arm64-v8a target/aar/jni/x86_64 $@.d/lib
	cd $@.d && jar --extract --file ../dex.zip
	cp target/manifest.zip $@.zip
	jar --update --no-compress --no-manifest --file $@.zip -C $@.d .
	$(SDK_TOOL)/zipalign -f -p 4 $@.zip $@
	rm -r $@.d $@.zip
	java $(QUICK) -cp "$(SDK)/usr/share/java/*" com.android.apksigner.ApkSignerTool sign \
	  --ks target/key.p12 --ks-pass pass:android --v4-signing-enabled false $@
	$(SDK_TOOL)/zipalign -c -v 4 $@ > $@.offsets
	$(SDK_TOOL)/aapt2 dump xmltree --file AndroidManifest.xml $@ > $@.manifest

# No JVM runs dex files, so R8 shrinks the same code to class files too. The rules that are added
# here keep only the tests.
SHARED_TESTS := ../java/src/test/java
target/shrunk.jar: target/example.jar $(wildcard tests/* $(SHARED_TESTS)/onnxbake/*.java)
	rm -rf target/tests
	javac $(QUICK:%=-J%) --release 17 -Xlint:all -Werror -d target/tests -sourcepath $(SHARED_TESTS) \
	  -cp "$(call path,$< $(LIBRARIES)):$(JARS)/test/*" tests/*.java $(SHARED_TESTS)/onnxbake/CasesTest.java
	jar --create --file target/tests.jar -C target/tests .
	cp tests/tests.pro target/tests.pro
	jar --list --file target/tests.jar | sed -n 'y,/,.,; s/\(.*\)\.class/-keep class \1 { *; }/p' >> target/tests.pro
	$(R8) --classfile --pg-conf target/tests.pro --pg-conf target/aar/proguard.txt --output $@ \
	  $$(printf -- '--classpath %s ' $(JARS)/test/*.jar) target/tests.jar $< $(LIBRARIES)

target/x86_64/libc.so: $(wildcard glibc/*) target/aar/classes.jar
	glibc/link.sh target/aar/jni/x86_64 $(@D) gcc

CROSS := $(abspath target/cross)
target/arm64-v8a/libc.so: $(wildcard glibc/*) target/aar/classes.jar target/cross/usr
	LD_LIBRARY_PATH=$(CROSS)/usr/lib/x86_64-linux-gnu glibc/link.sh target/aar/jni/arm64-v8a $(@D) \
	  $(CROSS)/usr/bin/aarch64-linux-gnu-gcc --sysroot $(CROSS)

target/cross/usr: debian.sh
	./debian.sh target/cross gcc-aarch64-linux-gnu libc6-dev-arm64-cross
	touch $@

target/emulator/bin/arm64: ../../tests/arm/emulator.sh
	$< target/emulator openjdk-21-jre-headless
