package onnxbake;

import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;

/** Java gives what Python gives. {@code -Dcases=t5} keeps the cases whose names start so. */
class CasesTest {
  @TestFactory
  Stream<DynamicTest> sameAsPython() throws IOException {
    String prefix = System.getProperty("cases", "");
    List<Case> cases =
        Case.all().stream().filter(entry -> entry.name().startsWith(prefix)).toList();
    assertFalse(cases.isEmpty(), "no case starts with " + prefix);
    return cases.stream().map(entry -> dynamicTest(entry.name(), () -> check(entry)));
  }

  @TestFactory
  Stream<DynamicTest> streamsAndConversationsAreTheSameAsPython() throws IOException {
    List<StreamCase> cases = StreamCase.all();
    assertFalse(cases.isEmpty());
    return cases.stream()
        .filter(entry -> entry.name().startsWith(System.getProperty("cases", "")))
        .map(entry -> dynamicTest(entry.name(), () -> check(entry)));
  }

  private void check(StreamCase entry) {
    assertAll(entry.name(), () -> entry.check(Fixtures.bundle(entry.bundle())));
  }

  private void check(Case entry) {
    Bundle bundle = Fixtures.bundle(entry.bundle());
    assertAll(entry.name(), () -> entry.check(bundle));
  }
}
