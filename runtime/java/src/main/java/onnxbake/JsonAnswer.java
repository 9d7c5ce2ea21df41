package onnxbake;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.logging.Logger;

/**
 * Asks a bundle for an answer that fits a JSON schema, as the adapters for frameworks do. A grammar
 * fixes only the form of an answer, so the model must also be told what is wanted.
 */
public final class JsonAnswer {
  /** The schema of JSON mode. */
  public static final String ANY_OBJECT = "{\"type\":\"object\"}";

  private final JsonLimits limits;
  private final Grammar grammar;

  /**
   * Compiles the schema. A bundle of version 0.2 cannot count, so it gets only the limit on depth.
   *
   * @throws BundleException if the bundle was not baked {@code --with grammar}
   */
  public JsonAnswer(Bundle bundle, String schema, JsonLimits limits) {
    bundle.session.signature.checkFeature("grammar");
    Map<?, ?> baked = (Map<?, ?>) bundle.session.metadata.facts.get("limits");
    this.limits = baked.containsKey("grammar_version") ? limits : limits.onlyDepth();
    this.grammar = Grammar.fromJsonSchema(schema, this.limits);
  }

  /** Whether the options or the bundle's defaults already have choices or a grammar. */
  public static boolean isConstrained(Bundle bundle, GenerateOptions options) {
    return Completeness.isConstrained(bundle.session.metadata, options.arguments.parameters);
  }

  /** Returns the messages with the schema after the user's last one. */
  public static List<Message> withSchema(List<Message> messages, String schema) {
    String compact = Json.write(Json.exact(schema));
    String request =
        compact.equals(ANY_OBJECT)
            ? "Answer with a JSON object."
            : "Answer with JSON that fits this schema:\n" + compact;
    List<Message> told = new ArrayList<>(messages);
    for (int at = told.size() - 1; at >= 0; at--) {
      if (told.get(at).role() == Message.Role.USER) {
        told.set(at, Message.user(told.get(at).content() + "\n\n" + request));
        return told;
      }
    }
    told.add(Message.user(request));
    return told;
  }

  public Grammar grammar() {
    return grammar;
  }

  /** Logs a warning if a string or a list of a whole answer is as long as the limits allow. */
  public void warnIfCut(Result result) {
    if (result.finishReason() == Result.FinishReason.EOS
        && isAtLimit(Json.exact(result.output()))) {
      Logger.getLogger("onnxbake")
          .warning(
              "a string or a list of the answer was ended at its limit: the model repeated itself,"
                  + " or needs higher JsonLimits");
    }
  }

  private boolean isAtLimit(Object value) {
    if (value instanceof String) {
      return ((String) value).codePointCount(0, ((String) value).length()) == limits.maxLength;
    }
    Object parts = value instanceof Map ? ((Map<?, ?>) value).values() : value;
    return parts instanceof Collection
        && (((Collection<?>) parts).size() == limits.maxItems
            || ((Collection<?>) parts).stream().anyMatch(this::isAtLimit));
  }
}
