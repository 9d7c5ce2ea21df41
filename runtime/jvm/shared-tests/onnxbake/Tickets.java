package onnxbake;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.List;
import java.util.function.Function;

/** Turns support tickets into records with a real model. {@code make tickets} runs it. */
public final class Tickets {
  public enum Category {
    BILLING,
    BUG,
    ACCOUNT,
    SHIPPING
  }

  public record Triage(
      Category category,
      boolean urgent,
      String customerName,
      long orderNumber,
      LocalDate date,
      List<String> products,
      String summary) {}

  private Tickets() {}

  /** Prints each record, and fails if any ticket gave an error in place of one. */
  public static void triageAll(String name, Function<Bundle, Function<String, Triage>> framework)
      throws IOException {
    List<String> tickets = Files.readAllLines(Path.of("../shared-tests/tickets.txt"));
    tickets.removeIf(line -> line.startsWith("#"));
    int errors = 0;
    try (var bundle = Bundle.open(System.getProperty("bundle"))) {
      Function<String, Triage> triage = framework.apply(bundle);
      for (String ticket : tickets) {
        try {
          System.out.println(triage.apply("Triage this support ticket:\n" + ticket));
        } catch (RuntimeException error) {
          System.out.println(error);
          errors++;
        }
      }
    }
    System.out.printf("%s: %d errors in %d tickets%n", name, errors, tickets.size());
    assertEquals(0, errors);
  }
}
