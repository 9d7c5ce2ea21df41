package onnxbake;

import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Optional;

/**
 * The parameters of generation, named as in transformers. What is not set keeps its baked default.
 *
 * <p>It is immutable: each method returns a changed copy. The graph checks the values at the call.
 */
public final class GenerateOptions {
  final Arguments arguments;

  /** The baked defaults. */
  public GenerateOptions() {
    this(Arguments.NONE);
  }

  private GenerateOptions(Arguments arguments) {
    this.arguments = arguments;
  }

  /** Returns these options, and those of {@code defaults} where these set none. */
  public GenerateOptions over(GenerateOptions defaults) {
    return new GenerateOptions(arguments.over(defaults.arguments));
  }

  /** Most tokens in a result, with the start token or the prompt. */
  public GenerateOptions withMaxLength(int tokens) {
    return integer("max_length", tokens);
  }

  /** Most tokens to generate. */
  public GenerateOptions withMaxNewTokens(int tokens) {
    return integer("max_new_tokens", tokens);
  }

  /** Fewest tokens before EOS, with the start token or the prompt. */
  public GenerateOptions withMinLength(int tokens) {
    return integer("min_length", tokens);
  }

  /** Fewest tokens to generate before EOS. */
  public GenerateOptions withMinNewTokens(int tokens) {
    return integer("min_new_tokens", tokens);
  }

  /** Beams to search with, from 1 to 64. */
  public GenerateOptions withNumBeams(int beams) {
    return integer("num_beams", beams);
  }

  /** Results for each text. {@link Bundle#run} returns them. */
  public GenerateOptions withNumReturnSequences(int results) {
    return integer("num_return_sequences", results);
  }

  /** Size of n-grams that may not recur; 0 is off. */
  public GenerateOptions withNoRepeatNgramSize(int size) {
    return integer("no_repeat_ngram_size", size);
  }

  /** Sample among this many tokens; 0 for all. */
  public GenerateOptions withTopK(int tokens) {
    return integer("top_k", tokens);
  }

  /** Divides the logits; 0 means no sampling. */
  public GenerateOptions withTemperature(double temperature) {
    return number("temperature", temperature);
  }

  /** Sample among the likeliest tokens with this mass. */
  public GenerateOptions withTopP(double mass) {
    return number("top_p", mass);
  }

  /** Drop tokens below this share of the likeliest. */
  public GenerateOptions withMinP(double share) {
    return number("min_p", share);
  }

  /** Above 1, discourages repeats. */
  public GenerateOptions withRepetitionPenalty(double penalty) {
    return number("repetition_penalty", penalty);
  }

  /** A beam's score is divided by its length to this power. */
  public GenerateOptions withLengthPenalty(double power) {
    return number("length_penalty", power);
  }

  /** Whether to sample. If it is not set, a sampling parameter turns it on. */
  public GenerateOptions withDoSample(boolean sample) {
    return integer("do_sample", sample ? 1 : 0);
  }

  /** Makes sampling repeatable. If none is set or baked, each text gets a random one. */
  public GenerateOptions withSeed(long seed) {
    return integer("seed", seed);
  }

  /** The first token to generate; -1 clears the default. */
  public GenerateOptions withForcedBosTokenId(long id) {
    return integer("forced_bos_token_id", id);
  }

  /** Tokens never to generate. No ids clear the default. */
  public GenerateOptions withSuppressTokens(long... ids) {
    return ids("suppress_tokens", ids);
  }

  /** Tokens that end a result. With no ids, it runs to the length limit. */
  public GenerateOptions withEosTokenId(long... ids) {
    return ids("eos_token_id", ids);
  }

  /** Longer input is cut to this many tokens. */
  public GenerateOptions withMaxInputLength(int tokens) {
    return integer("max_input_length", tokens);
  }

  /** Whether to wrap the text in the baked prefix or chat template. */
  public GenerateOptions withApplyTemplate(boolean apply) {
    return integer("apply_template", apply ? 1 : 0);
  }

  /** The output ends before the first of these strings. No strings clear the default. */
  public GenerateOptions withStop(String... strings) {
    String[] rows = strings.length == 0 ? new String[] {""} : strings.clone();
    return new GenerateOptions(arguments.with("stop", rows));
  }

  /**
   * The output is exactly one of these texts. This replaces any grammar, and needs a bundle that
   * was baked {@code --with grammar}.
   */
  public GenerateOptions withChoices(String... texts) {
    if (texts.length == 0) {
      throw new InputException(
          "choices must have at least one text: for a free output, leave it out");
    }
    return constraint(texts.clone(), new int[0]);
  }

  public GenerateOptions withChoices(Collection<String> texts) {
    return withChoices(texts.toArray(new String[0]));
  }

  /**
   * The output matches this grammar. This replaces any choices, and needs a bundle that was baked
   * {@code --with grammar}.
   */
  public GenerateOptions withGrammar(Grammar grammar) {
    return constraint(new String[0], grammar.tensor);
  }

  /**
   * Offers these tools to the model, in place of any others. It needs a bundle baked {@code --with
   * tools}. {@link Bundle#respond} returns the calls, whose arguments fit their tools' schemas.
   */
  public GenerateOptions withTools(List<Tool> tools) {
    Tool[] offered = Signature.checkedCopy("tools", tools).toArray(new Tool[0]);
    return new GenerateOptions(arguments.with(Signature.TOOLS, offered));
  }

  public GenerateOptions withTools(Tool... tools) {
    return withTools(Arrays.asList(tools));
  }

  /** It is {@code auto}, {@code none}, {@code required}, or the name of the one tool to call. */
  public GenerateOptions withToolChoice(String choice) {
    return new GenerateOptions(arguments.with("tool_choice", new String[] {choice}));
  }

  /** Whether a turn may have several calls. By default, it may. */
  public GenerateOptions withParallelToolCalls(boolean several) {
    return integer("parallel_tool_calls", several ? 1 : 0);
  }

  /**
   * Holds the calls to a grammar from {@code onnxbake grammar --tools}, which can enforce keywords
   * that Java cannot. It must have each tool that is offered. With {@link Grammar#NONE}, the
   * arguments are any JSON object.
   */
  public GenerateOptions withToolGrammar(Grammar grammar) {
    int[] tensor = grammar == Grammar.NONE ? new int[0] : grammar.tensor;
    return new GenerateOptions(arguments.with(Signature.TOOL_GRAMMAR, tensor));
  }

  /** Makes a stream pause after about this many tokens. If it is not set, the pace decides. */
  public GenerateOptions withChunkTokens(int tokens) {
    return integer("chunk_tokens", tokens);
  }

  /**
   * Starts from what the model has read in an earlier call with the same {@code scope}, such as a
   * system prompt. The result stays the same. It needs a bundle baked {@code --with stream}.
   *
   * <p>A call's speed can show whether another of its scope began alike, so give each tenant its
   * own. A list of texts, and a call for several results, always read their whole prompts.
   */
  public GenerateOptions withPromptCache(String scope) {
    return new GenerateOptions(arguments.withCacheScope(Optional.of(scope)));
  }

  /** Reads the whole prompt and keeps none of it, even if the defaults have a prompt cache. */
  public GenerateOptions withoutPromptCache() {
    return new GenerateOptions(arguments.withCacheScope(Optional.empty()));
  }

  /** Lets another thread end the call. */
  public GenerateOptions withCancellation(Cancellation cancellation) {
    return new GenerateOptions(arguments.with(cancellation));
  }

  /** Both inputs are set, so that they replace either one among a conversation's defaults. */
  private GenerateOptions constraint(String[] choices, int[] grammar) {
    return new GenerateOptions(arguments.with("choices", choices).with("grammar", grammar));
  }

  private GenerateOptions integer(String name, long value) {
    return new GenerateOptions(arguments.with(name, new long[] {value}));
  }

  private GenerateOptions number(String name, double value) {
    return new GenerateOptions(arguments.with(name, new float[] {(float) value}));
  }

  private GenerateOptions ids(String name, long[] ids) {
    return ids.length == 0
        ? integer(name, -1)
        : new GenerateOptions(arguments.with(name, ids.clone()));
  }
}
