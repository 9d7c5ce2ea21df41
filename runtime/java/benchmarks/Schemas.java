import java.util.Arrays;
import onnxbake.Grammar;
import onnxbake.JsonLimits;

/** Times the compiling of JSON schemas with the adapters' limits, first of all in a new JVM. */
public class Schemas {
  static final int CALLS = 101;

  static final String TICKET =
      """
      "type": "object",
      "properties": {
        "category": {"type": "string", "enum": ["BILLING", "BUG", "ACCOUNT", "SHIPPING"]},
        "urgent": {"type": "boolean"},
        "customerName": {"type": ["string", "null"]},
        "orderNumber": {"type": "integer", "format": "int64"},
        "date": {"type": "string", "format": "date"},
        "products": {"type": "array", "items": {"type": "string"}},
        "summary": {"type": "string"}
      },
      "required": ["category", "urgent", "customerName", "orderNumber", "products", "summary"]
      """;

  static final String TREE =
      """
      "type": "object",
      "properties": {
        "id": {"type": "string", "format": "uuid"},
        "author": {"type": "string", "format": "email"},
        "text": {"type": "string"},
        "replies": {"type": "array", "items": {"$ref": "#"}}
      }
      """;

  public static void main(String[] args) {
    System.out.println("| Schema | First call, ms | Median of the next 100, ms | Cached, ms |");
    System.out.println("|---|---|---|---|");
    row("A record of seven fields, in a new JVM", TICKET);
    row("A tree of comments, with a UUID and an email address", TREE);
    row("Any object, which is JSON mode", "\"type\": \"object\"");
  }

  /** Each call has a title of its own, so that the cache does not answer it. */
  static void row(String name, String keywords) {
    double[] times = new double[CALLS];
    String schema = null;
    for (int call = 0; call < CALLS; call++) {
      schema = "{\"title\": \"" + call + "\", " + keywords + "}";
      times[call] = milliseconds(schema);
    }
    double cached = milliseconds(new String(schema.toCharArray()));
    Arrays.sort(times, 1, CALLS);
    System.out.printf("| %s | %.1f | %.1f | %.2f |%n", name, times[0], times[CALLS / 2], cached);
  }

  static double milliseconds(String schema) {
    long start = System.nanoTime();
    Grammar.fromJsonSchema(schema, new JsonLimits());
    return (System.nanoTime() - start) / 1e6;
  }
}
