package onnxbake;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** What the shared cases leave out: reading a grammar, and options that replace each other. */
class GrammarTest {
  private static final Path DATE = Fixtures.shared("date.grammar");
  private static final GenerateOptions OPTIONS = new GenerateOptions().withMaxNewTokens(40);

  @Test
  void aStreamGivesWhatAPathGives() throws IOException {
    try (var stream = Files.newInputStream(DATE)) {
      assertArrayEquals(Grammar.read(DATE.toString()).tensor, Grammar.read(stream).tensor);
    }
  }

  @Test
  void theLaterConstraintReplacesTheEarlier() {
    Bundle bundle = Fixtures.bundle("chat-portable.onnx");
    Grammar date = Grammar.read(DATE.toString());
    assertEquals("yes", bundle.generate("a", OPTIONS.withGrammar(date).withChoices("yes")));
    String found = bundle.generate("a", OPTIONS.withChoices(List.of("yes")).withGrammar(date));
    assertTrue(found.matches("[0-9]{4}-[01][0-9]"), found);
  }

  @Test
  void whatIsNoGrammarIsRefused() throws IOException {
    byte[] date = Files.readAllBytes(DATE);
    assertRefused("is no compiled grammar", () -> Grammar.read("examples/ticket.schema.json"));
    for (int length : new int[] {0, 3, date.length - 1}) {
      var cut = new ByteArrayInputStream(date, 0, length);
      assertRefused("the stream is no compiled grammar", () -> Grammar.read(cut));
    }
    assertRefused("check the path", () -> Grammar.read("no.grammar"));
    assertRefused("check the name of the resource", () -> Grammar.read((InputStream) null));
    assertRefused("at least one text", OPTIONS::withChoices);

    var shorter = Grammar.read(new ByteArrayInputStream(Arrays.copyOf(date, date.length - 4)));
    Bundle bundle = Fixtures.bundle("chat-portable.onnx");
    assertRefused("grammar", () -> bundle.generate("a", OPTIONS.withGrammar(shorter)));
  }

  @Test
  void anEndlessStreamIsNotReadToItsEnd() {
    var endless =
        new InputStream() {
          @Override
          public int read() {
            return 0;
          }
        };
    assertRefused("is no compiled grammar", () -> Grammar.read(endless));
  }

  private static void assertRefused(String part, Executable call) {
    String message = assertThrows(InputException.class, call).getMessage();
    assertTrue(message.contains(part), message);
  }
}
