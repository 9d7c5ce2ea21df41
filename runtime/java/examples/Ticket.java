import com.google.gson.Gson;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import onnxbake.Grammar;
import onnxbake.Result;

/**
 * {@code Ticket BUNDLE GRAMMAR TEXT} turns a customer's message into a record. The bundle is baked
 * {@code --with grammar}, and the grammar is compiled from ticket.schema.json.
 */
public class Ticket {
  enum Category {
    billing,
    bug,
    account,
    shipping
  }

  record Triage(Category category, boolean urgent, String summary) {}

  public static void main(String[] args) {
    var options = new GenerateOptions().withGrammar(Grammar.read(args[1])).withMaxNewTokens(400);
    String task =
        "Is this ticket about billing, a bug, an account or shipping? Answer in JSON.\n\n";
    try (var bundle = Bundle.open(args[0])) {
      Result result = bundle.run(task + args[2], options).get(0);
      if (result.finishReason() != Result.FinishReason.EOS) {
        throw new IllegalStateException("the answer was cut off: " + result.output());
      }
      System.out.println(new Gson().fromJson(result.output(), Triage.class));
    }
  }
}
