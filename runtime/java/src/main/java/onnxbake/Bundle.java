package onnxbake;

import static java.util.Collections.emptyList;
import static java.util.Collections.singletonList;
import static java.util.Collections.singletonMap;

import ai.onnxruntime.OrtSession.SessionOptions;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.logging.Logger;
import java.util.stream.Stream;

/**
 * A baked model. Any number of threads may share one.
 *
 * <pre>{@code
 * try (Bundle bundle = Bundle.open("t5.onnx")) {
 *   String summary = bundle.generate(article, new GenerateOptions().withNumBeams(4));
 * }
 * }</pre>
 *
 * <p>{@link EncoderMethods} has {@code embed}, {@code rerank}, {@code classify} and {@code
 * entities}. {@link SpeechMethods} has {@code transcribe}, and {@link PromptMethods} has {@code
 * choose} and {@code countTokens}.
 *
 * <p>A list may have any length: it is run in batches, and its results keep their order.
 *
 * <p>A bad file, text or parameter throws an {@link OnnxbakeException}.
 */
public final class Bundle extends PromptMethods implements AutoCloseable {
  private static final Logger LOG = Logger.getLogger("onnxbake");
  private static final OpenOptions COPYING =
      new OpenOptions().withWeights(OpenOptions.Weights.COPIED);

  private final Signature signature;

  private Bundle(Session session) {
    super(session);
    this.signature = session.signature;
    if (session.metadata.task.equals("generate") && !session.inputs.containsKey("text_utf8")) {
      LOG.warning(
          "Java's string tensors garble any emoji or NUL in an output: bake with --io both");
    }
  }

  /**
   * Loads the bundle at {@code path}, after which the file is not needed. A call may use every
   * core. {@link #open(String, OpenOptions)} takes less memory to load it.
   */
  public static Bundle open(String path) {
    return open(path, COPYING);
  }

  /** Like {@link #open(String)}, but a call may use {@code threads} cores. */
  public static Bundle open(String path, int threads) {
    return open(path, COPYING.withThreads(threads));
  }

  /** Loads the bundle at {@code path}. Unless the options say otherwise, the file is mapped. */
  public static Bundle open(String path, OpenOptions options) {
    return new Bundle(Loader.open(path, options));
  }

  /**
   * Loads a bundle that lies uncompressed within the file at {@code path}, as an asset does in an
   * APK. Android's {@code AssetFileDescriptor} has the {@code offset} and the {@code length}.
   *
   * <p>No file is written. Unless the options say otherwise, the weights are mapped where they lie.
   * That takes an offset that is a multiple of 4, as in any APK. At another, they are copied.
   *
   * <p>Android has a {@code Bundle} and a {@code Message} too. In Kotlin, give ours other names, as
   * with {@code import onnxbake.Bundle as Model}. In Java, write {@code onnxbake.Bundle} in full.
   */
  public static Bundle open(String path, long offset, long length, OpenOptions options) {
    return new Bundle(Loader.open(path, offset, length, options));
  }

  /**
   * Loads the bundle with exactly these options. The caller must close them, after the bundle. The
   * weights are copied. {@link OpenOptions#withSessionOptions} lets them be mapped.
   *
   * <p>They are refused if they have an execution provider on which the bundle's checks of its
   * inputs do not hold.
   */
  public static Bundle open(String path, SessionOptions options) {
    return new Bundle(Loader.open(path, options));
  }

  public static Bundle open(InputStream stream) {
    return open(stream, new OpenOptions());
  }

  /**
   * Loads a bundle through a temporary file. It reads the stream to its end, and leaves it open.
   */
  public static Bundle open(InputStream stream, OpenOptions options) {
    if (stream == null) {
      throw new InputException("stream must not be null: check the name of the resource");
    }
    return new Bundle(Loader.open(stream, "the stream", options));
  }

  public static Bundle openResource(String name) {
    return openResource(name, new OpenOptions());
  }

  /**
   * Loads a bundle from the classpath, by a name such as {@code models/t5.onnx}. One that is inside
   * a jar goes through a temporary file.
   */
  public static Bundle openResource(String name, OpenOptions options) {
    return new Bundle(Loader.openResource(name, options));
  }

  /** The checkpoint that was baked, such as {@code google-t5/t5-small}. */
  public String model() {
    return (String) session.metadata.facts.get("model");
  }

  /** The name that {@code --task} has for what this bundle does, such as {@code embed}. */
  public String task() {
    return session.metadata.task;
  }

  /** The length of the vectors that {@code embed} gives, after any cut by {@code --dimensions}. */
  public int dimensions() {
    signature.checkTask("embed");
    return ((Number) session.metadata.facts.get("dimensions")).intValue();
  }

  /** Whether the bundle was baked {@code --with} this feature, such as {@code stream}. */
  public boolean hasFeature(String name) {
    return session.metadata.list("features").contains(name);
  }

  /**
   * Whether {@link GenerateOptions#withPromptCache} can save time. That takes {@code --with
   * stream}, a model with no encoder, and a cache that was not opened with 0 bytes.
   */
  public boolean reusesPrompts() {
    return hasFeature("stream") && !session.metadata.hasEncoder() && session.prompts.mostBytes > 0;
  }

  /** Returns JSON with the source model, the task, the baked defaults and the limits. */
  public String metadata() {
    return session.metadata.json;
  }

  /** The parameters that this bundle exposes, by the graph's names, such as {@code num_beams}. */
  public List<String> parameters() {
    return signature.parameters;
  }

  public String generate(String text) {
    return generate(text, new GenerateOptions());
  }

  public String generate(String text, GenerateOptions options) {
    return generate(singletonList(text), options).get(0);
  }

  public List<String> generate(List<String> texts) {
    return generate(texts, new GenerateOptions());
  }

  /**
   * Returns one output for each text: several need {@link #run(List, GenerateOptions)}. The logger
   * {@code onnxbake} warns of a truncated input.
   *
   * @throws IncompleteAnswerException if an output was ended before it met its choices or grammar
   */
  public List<String> generate(List<String> texts, GenerateOptions options) {
    signature.checkOneResult(options.arguments, "generate gives one result: call Bundle.run, or ");
    Signature.refuseTools(options.arguments, "generate", "respond");
    List<String> outputs = new ArrayList<>();
    List<Integer> truncated = new ArrayList<>();
    List<List<Result>> rows = run(texts, options);
    for (List<Result> results : rows) {
      if (results.get(0).truncated()) {
        truncated.add(outputs.size());
      }
      outputs.add(results.get(0).output());
    }
    if (!truncated.isEmpty()) {
      Truncation.warnOfRows(truncated);
    }
    Completeness.check(session.metadata, options.arguments.parameters, rows);
    return outputs;
  }

  /** Returns the text's {@code num_return_sequences} results, with all their details. */
  public List<Result> run(String text, GenerateOptions options) {
    return run(singletonList(text), options).get(0);
  }

  /** Returns, for each text, its {@code num_return_sequences} results. */
  public List<List<Result>> run(List<String> texts, GenerateOptions options) {
    Signature.refuseChunks(options.arguments);
    boolean isAlone =
        texts != null && texts.size() == 1 && !session.gatherer.gathers(1, options.arguments);
    if (isAlone && usesPromptCache(options)) {
      return singletonList(
          runFromCache(singletonMap("text", texts.toArray(new String[0])), options));
    }
    return call("generate", texts).run(options.arguments, Result::read);
  }

  public String chat(List<Message> messages) {
    return chat(messages, new GenerateOptions());
  }

  /** Returns the assistant's next message. It needs a bundle baked with {@code --with messages}. */
  public String chat(List<Message> messages, GenerateOptions options) {
    Signature.refuseTools(options.arguments, "chat", "respond");
    return onlyResult("chat", messages, options).output();
  }

  public Result respond(List<Message> messages) {
    return respond(messages, new GenerateOptions());
  }

  /**
   * Returns the assistant's next turn: its text, its reasoning, and its calls of the {@link
   * GenerateOptions#withTools(List) tools} on offer.
   *
   * @throws IncompleteAnswerException if a call or a constrained answer was cut short
   */
  public Result respond(List<Message> messages, GenerateOptions options) {
    return onlyResult("respond", messages, options);
  }

  private Result onlyResult(String method, List<Message> messages, GenerateOptions options) {
    signature.checkOneResult(
        options.arguments, method + " gives one result: call Bundle.runChat, or ");
    List<Result> results = runChat(messages, options);
    if (results.get(0).truncated()) {
      Truncation.warnOf("the conversation");
    }
    checkComplete(results, options);
    return results.get(0);
  }

  /** Like {@link #chat}, but returns {@code num_return_sequences} results with their details. */
  public List<Result> runChat(List<Message> messages, GenerateOptions options) {
    Map<String, Object> prompt = signature.prompt(messages);
    Signature.refuseChunks(options.arguments);
    if (usesPromptCache(options)) {
      return runFromCache(prompt, options);
    }
    Map<String, Object> values = signature.parameterValues(options.arguments);
    values.putAll(prompt);
    return session.whileOpen(
        () -> session.run(values, options.arguments.cancellation, Result::read).get(0));
  }

  /**
   * Checks results of {@code run} or {@code runChat} as {@code generate} checks its own. {@code
   * options} are those of that call.
   *
   * @throws IncompleteAnswerException if a result was ended before it met its choices or grammar,
   *     or in a call of a tool
   */
  public void checkComplete(List<Result> results, GenerateOptions options) {
    Completeness.check(session.metadata, options.arguments.parameters, singletonList(results));
  }

  public Stream<String> stream(String text) {
    return stream(text, new GenerateOptions());
  }

  /** Returns the {@link #pieces(String, GenerateOptions) pieces} of the output as a lazy stream. */
  public Stream<String> stream(String text, GenerateOptions options) {
    return pieces(text, options).stream();
  }

  /** Passes each piece of the output to {@code onPiece} on this thread, and returns the whole. */
  public Result stream(String text, GenerateOptions options, Consumer<? super String> onPiece) {
    return pieces(text, options).drain(onPiece);
  }

  public Stream<String> stream(List<Message> messages) {
    return stream(messages, new GenerateOptions());
  }

  /** Returns the pieces of the assistant's next message as a lazy stream. */
  public Stream<String> stream(List<Message> messages, GenerateOptions options) {
    Signature.refuseTools(options.arguments, "a Stream", "pieces");
    return pieces(messages, options).stream();
  }

  /**
   * Passes each piece of the assistant's next message to {@code onPiece}, and returns the whole.
   */
  public Result stream(
      List<Message> messages, GenerateOptions options, Consumer<? super String> onPiece) {
    return pieces(messages, options).drain(onPiece);
  }

  /**
   * Begins an output that is generated as it is read. It needs a bundle baked with {@code --with
   * stream}. The model reads the prompt before this returns, so a bad argument is thrown from here.
   */
  public Pieces pieces(String text, GenerateOptions options) {
    return begin(singletonMap("text", new String[] {text}), options);
  }

  /** Begins the assistant's next message. It needs {@code --with messages,stream}. */
  public Pieces pieces(List<Message> messages, GenerateOptions options) {
    return begin(signature.prompt(messages), options);
  }

  public Conversation conversation() {
    return conversation(new GenerateOptions());
  }

  /** Starts a conversation with no messages. {@code options} are the defaults of its turns. */
  public Conversation conversation(GenerateOptions options) {
    return new Conversation(session, emptyList(), options.arguments);
  }

  public Conversation conversation(String system) {
    return conversation(system, new GenerateOptions());
  }

  /** Starts a conversation with a system message. {@code options} are the defaults of its turns. */
  public Conversation conversation(String system, GenerateOptions options) {
    return new Conversation(session, singletonList(Message.system(system)), options.arguments);
  }

  public Answer answer(String question, String context) {
    return answer(question, context, new AnswerOptions());
  }

  public Answer answer(String question, String context, AnswerOptions options) {
    return answer(singletonList(question), singletonList(context), options).get(0);
  }

  /** Answers each question from the context at the same index. */
  public List<Answer> answer(List<String> questions, List<String> contexts, AnswerOptions options) {
    BatchedCall call = new BatchedCall(session, "question-answering").with("question", questions);
    return call.with("context", contexts).run(options.arguments, Answer::read);
  }

  /** Returns the token ids of a text, from a bundle of the task {@code tokenize}. */
  public long[] tokenize(String text) {
    return tokenize(singletonList(text)).get(0);
  }

  public List<long[]> tokenize(List<String> texts) {
    return call("tokenize", texts).run(Arguments.NONE, outputs -> outputs.ids("input_ids"));
  }

  /**
   * Cancels the running calls and open streams, waits for the calls, and frees the model and the
   * caches of its conversations. It may be called again.
   */
  @Override
  public void close() {
    session.close();
  }

  private boolean usesPromptCache(GenerateOptions options) {
    return options.arguments.cacheScope() != null
        && !signature.hasSeveralResults(options.arguments);
  }

  private List<Result> runFromCache(Map<String, Object> prompt, GenerateOptions options) {
    Request request = new Request(signature, prompt, options.arguments, false);
    CallChain chain = CallChain.open(session, this);
    try {
      return singletonList(session.whileOpen(() -> chain.call(request, prompt)));
    } finally {
      chain.free();
    }
  }

  private Pieces begin(Map<String, Object> prompt, GenerateOptions options) {
    return new Pieces(session, new Request(signature, prompt, options.arguments, true)).start();
  }
}
