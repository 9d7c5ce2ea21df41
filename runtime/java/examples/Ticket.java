import com.google.gson.Gson;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import onnxbake.Grammar;

/**
 * {@code Ticket BUNDLE TEXT} turns a customer's message into a record. The bundle is baked {@code
 * --with grammar}. The adapters for LangChain4j and Spring AI derive such a schema from the record.
 */
public class Ticket {
  enum Category {
    billing,
    bug,
    account,
    shipping
  }

  record Triage(Category category, boolean urgent, String summary) {}

  static final String SCHEMA =
      """
      {
        "properties": {
          "category": {"enum": ["billing", "bug", "account", "shipping"]},
          "urgent": {"type": "boolean"},
          "summary": {"type": "string", "maxLength": 60}
        },
        "required": ["category", "urgent", "summary"]
      }
      """;

  public static void main(String[] args) {
    var options = new GenerateOptions().withGrammar(Grammar.fromJsonSchema(SCHEMA));
    String task =
        "Is this ticket about billing, a bug, an account or shipping? Answer in JSON.\n\n";
    try (var bundle = Bundle.open(args[0])) {
      String json = bundle.generate(task + args[1], options);
      System.out.println(new Gson().fromJson(json, Triage.class));
    }
  }
}
