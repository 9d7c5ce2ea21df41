package onnxbake;

import static onnxbake.Fixtures.assertFails;
import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.TestFactory;

/** Java gives what Python gives. {@code -Dcases=t5} keeps the cases whose names start so. */
@Tag("runtimes")
class CasesTest {
  private static final String PREFIX = System.getProperty("cases", "");

  @TestFactory
  Stream<DynamicTest> sameAsPython() throws IOException {
    List<Case> cases =
        Case.all().stream().filter(entry -> entry.name().startsWith(PREFIX)).toList();
    assertFalse(cases.isEmpty(), "no case starts with " + PREFIX);
    return cases.stream().map(it -> test(it.name(), Fixtures.shared(it.bundle()), it::check));
  }

  @TestFactory
  Stream<DynamicTest> streamsAndConversationsAreTheSameAsPython() throws IOException {
    List<StreamCase> cases = StreamCase.all();
    assertFalse(cases.isEmpty());
    return cases.stream()
        .filter(entry -> entry.name().startsWith(PREFIX))
        .map(it -> test(it.name(), Fixtures.shared(it.bundle()), it::check));
  }

  @TestFactory
  Stream<DynamicTest> toolsAndReasoningAreTheSameAsPython() throws IOException {
    List<ToolCase> cases = ToolCase.all();
    assertFalse(cases.isEmpty());
    return cases.stream()
        .filter(entry -> entry.name().startsWith(PREFIX))
        .map(it -> test(it.name(), Fixtures.shared(it.bundle()), it::check));
  }

  @TestFactory
  Stream<DynamicTest> transcriptsAreTheSameAsPython() throws IOException {
    List<SpeechCase> cases = SpeechCase.all();
    assertFalse(cases.isEmpty());
    return cases.stream()
        .filter(entry -> entry.name().startsWith(PREFIX))
        .map(it -> test(it.name(), Fixtures.shared(it.bundle()), it::check));
  }

  /** This bundle is not among the shared cases, as the oldest runtimes misread it. */
  @TestFactory
  Stream<DynamicTest> theFirstReleasesInt4IsRightOrRefused() throws IOException {
    Path folder = Path.of("../../tests/released/v0.1.0-int4");
    return Case.in(folder.resolve("cases.json")).stream()
        .filter(entry -> entry.name().startsWith(PREFIX))
        .map(it -> test(it.name(), folder.resolve(it.bundle()), it::check));
  }

  private static DynamicTest test(String name, Path bundle, Consumer<Bundle> check) {
    return dynamicTest(
        name,
        () -> {
          Optional<String> fault = Faults.of(bundle);
          if (fault.isPresent()) {
            assertFails(BundleException.class, fault.get(), () -> Fixtures.open(bundle));
          } else {
            assertAll(name, () -> check.accept(Fixtures.bundle(bundle)));
          }
        });
  }
}
