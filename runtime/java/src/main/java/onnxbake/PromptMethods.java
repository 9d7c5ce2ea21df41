package onnxbake;

import static java.util.Collections.singletonMap;

import java.util.List;
import java.util.Map;
import java.util.function.Function;

/**
 * The methods of {@link Bundle} that read a prompt of the task {@code generate}, and write none.
 */
public abstract class PromptMethods extends SpeechMethods {
  PromptMethods(Session session) {
    super(session);
  }

  public Classification choose(String text, List<String> choices) {
    return choose(text, choices, new GenerateOptions());
  }

  /**
   * Returns the likeliest of the {@code choices} as the whole answer to the text. Its scores are
   * the model's probabilities of the choices, scaled to add up to 1. It needs a bundle baked with
   * {@code --with scores}.
   */
  public Classification choose(String text, List<String> choices, GenerateOptions options) {
    return choose(textPrompt(text), "the text", choices, options);
  }

  public Classification choose(List<Message> messages, List<String> choices) {
    return choose(messages, choices, new GenerateOptions());
  }

  /** Returns the likeliest of the {@code choices} as the assistant's next message. */
  public Classification choose(
      List<Message> messages, List<String> choices, GenerateOptions options) {
    return choose(session.signature.prompt(messages), "the conversation", choices, options);
  }

  public int countTokens(String text) {
    return countTokens(text, new GenerateOptions());
  }

  /**
   * Returns the length of the text as a prompt, even if that is too long to run. It counts the chat
   * template, unless the options turn that off.
   */
  public int countTokens(String text, GenerateOptions options) {
    return countTokens(textPrompt(text), options);
  }

  public int countTokens(List<Message> messages) {
    return countTokens(messages, new GenerateOptions());
  }

  /** Returns the length of the messages as a prompt, with any tools that the options offer. */
  public int countTokens(List<Message> messages, GenerateOptions options) {
    return countTokens(session.signature.prompt(messages), options);
  }

  private Classification choose(
      Map<String, Object> prompt, String which, List<String> choices, GenerateOptions options) {
    session.signature.checkFeature("scores");
    List<String> copy = Signature.checkedCopy("choices", choices);
    Arguments given = options.withChoices(copy).arguments.with("score_choices", new long[] {1});
    return run(
        prompt,
        given,
        outputs -> {
          if (Result.read(outputs).get(0).get(0).truncated()) {
            Truncation.warnOf(which);
          }
          return Classification.readChoice(outputs, copy);
        });
  }

  private int countTokens(Map<String, Object> prompt, GenerateOptions options) {
    if (!session.metadata.object("limits").containsKey("counted_tokens")) {
      throw new BundleException(
          "this bundle cannot count tokens: bake it again, and leave max_new_tokens exposed");
    }
    Arguments given = options.withMaxNewTokens(0).arguments;
    return run(prompt, given, outputs -> outputs.ids("input_ids").get(0).length);
  }

  private Map<String, Object> textPrompt(String text) {
    session.signature.checkTask("generate");
    return singletonMap("text", new String[] {text});
  }

  private <T> T run(Map<String, Object> prompt, Arguments given, Function<Outputs, T> read) {
    Map<String, Object> values = session.signature.parameterValues(given);
    values.putAll(prompt);
    return session.whileOpen(() -> session.run(values, given.cancellation, read));
  }
}
