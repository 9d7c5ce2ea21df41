package onnxbake;

import static java.util.Collections.nCopies;
import static java.util.Collections.singletonList;
import static java.util.Collections.singletonMap;
import static java.util.Collections.unmodifiableList;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toList;

import ai.onnxruntime.OrtSession.SessionOptions;
import java.security.SecureRandom;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;
import java.util.logging.Logger;

/**
 * A baked model. Any number of threads may share one.
 *
 * <pre>{@code
 * try (Bundle bundle = Bundle.open("t5.onnx")) {
 *   String summary = bundle.generate(article, new GenerateOptions().withNumBeams(4));
 * }
 * }</pre>
 *
 * <p>A list may have any length: it is run in batches, and its results keep their order.
 *
 * <p>A bad file, text or parameter throws an {@link OnnxbakeException}.
 */
public final class Bundle implements AutoCloseable {
  private static final int MAX_THREADS = 1024;
  private static final Logger LOG = Logger.getLogger("onnxbake");
  private static final Random SEEDS = new SecureRandom();

  private final Session session;
  private final List<String> parameters;

  private Bundle(Session session) {
    this.session = session;
    this.parameters =
        session.inputs.keySet().stream()
            .filter(name -> !name.matches("(text|question|context)(_utf8)?"))
            .collect(toList());
    if (session.metadata.task.equals("generate") && !session.inputs.containsKey("text_utf8")) {
      LOG.warning(
          "Java's string tensors garble any emoji or NUL in an output: bake with --io both");
    }
  }

  /** Loads the bundle at {@code path}. A call may use every core. */
  public static Bundle open(String path) {
    return new Bundle(Session.open(path, 0));
  }

  /** Loads the bundle at {@code path}. A call may use {@code threads} cores. */
  public static Bundle open(String path, int threads) {
    if (threads < 1 || threads > MAX_THREADS) {
      throw new InputException("threads must be from 1 to " + MAX_THREADS + ", not " + threads);
    }
    return new Bundle(Session.open(path, threads));
  }

  /** Loads the bundle with exactly these options. The caller must close them, after the bundle. */
  public static Bundle open(String path, SessionOptions options) {
    return new Bundle(Session.open(path, options));
  }

  /** Returns JSON with the source model, the task, the baked defaults and the limits. */
  public String metadata() {
    return session.metadata.json;
  }

  /** The parameters that this bundle exposes, by the graph's names, such as {@code num_beams}. */
  public List<String> parameters() {
    return unmodifiableList(parameters);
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

  /** Returns one output for each text. The logger {@code onnxbake} warns of a truncated input. */
  public List<String> generate(List<String> texts, GenerateOptions options) {
    List<String> outputs = new ArrayList<>();
    for (List<Result> results : run(texts, options)) {
      if (results.size() > 1) {
        String cure = "call Bundle.run, or set num_return_sequences to 1";
        throw new InputException("Bundle.generate gives one result for each text: " + cure);
      }
      if (results.get(0).truncated()) {
        String kept = results.get(0).inputIds().length + " tokens of text " + outputs.size();
        LOG.warning("the model read only " + kept + ": split it, or raise max_input_length");
      }
      outputs.add(results.get(0).output());
    }
    return outputs;
  }

  /** Returns the text's {@code num_return_sequences} results, with all their details. */
  public List<Result> run(String text, GenerateOptions options) {
    return run(singletonList(text), options).get(0);
  }

  /** Returns, for each text, its {@code num_return_sequences} results. */
  public List<List<Result>> run(List<String> texts, GenerateOptions options) {
    return call("generate", singletonMap("text", rows(texts)), options.arguments, Result::read);
  }

  public Answer answer(String question, String context) {
    return answer(question, context, new AnswerOptions());
  }

  public Answer answer(String question, String context, AnswerOptions options) {
    return answer(singletonList(question), singletonList(context), options).get(0);
  }

  /** Answers each question from the context at the same index. */
  public List<Answer> answer(List<String> questions, List<String> contexts, AnswerOptions options) {
    Map<String, String[]> texts = new LinkedHashMap<>();
    texts.put("question", rows(questions));
    texts.put("context", rows(contexts));
    List<Answer> answers = call("question-answering", texts, options.arguments, Answer::read);
    for (int row = 0; row < answers.size(); row++) {
      answers.set(row, answers.get(row).withOffsetsIn(texts.get("context")[row]));
    }
    return answers;
  }

  /** Returns the token ids of a text, from a bundle of the task {@code tokenize}. */
  public long[] tokenize(String text) {
    return tokenize(singletonList(text)).get(0);
  }

  public List<long[]> tokenize(List<String> texts) {
    Function<Outputs, List<long[]>> read = outputs -> outputs.ids("input_ids");
    return call("tokenize", singletonMap("text", rows(texts)), Arguments.NONE, read);
  }

  /** Cancels the running calls, waits for them, and frees the model. It may be called again. */
  @Override
  public void close() {
    session.close();
  }

  /**
   * Runs the texts in batches, and returns one result for each row, in order. {@code read} converts
   * a batch's outputs to results. All batches get the same parameters and seed.
   */
  private <T> List<T> call(
      String task,
      Map<String, String[]> texts,
      Arguments arguments,
      Function<Outputs, List<T>> read) {
    checkTask(task);
    Map<String, Object> values = new HashMap<>(arguments.parameters);
    values.keySet().forEach(this::checkExposed);
    if (!session.metadata.defaults.containsKey("seed")) {
      values.putIfAbsent("seed", new long[] {SEEDS.nextLong()});
    }
    long[] lengths = Inputs.rowLengths(texts);
    List<T> found = new ArrayList<>(nCopies(lengths.length, null));
    session.whileOpen(
        () -> {
          for (int[] rows : new Batches(session.metadata, values).cut(lengths)) {
            texts.forEach((name, column) -> values.put(inputFor(name), select(column, rows)));
            List<T> results = session.run(values, arguments.cancellation, read);
            for (int at = 0; at < rows.length; at++) {
              found.set(rows[at], results.get(at));
            }
          }
        });
    return found;
  }

  private static String[] select(String[] column, int[] rows) {
    return Arrays.stream(rows).mapToObj(row -> column[row]).toArray(String[]::new);
  }

  private String inputFor(String text) {
    return session.inputs.containsKey(text + "_utf8") ? text + "_utf8" : text;
  }

  private void checkTask(String task) {
    String own = session.metadata.task;
    if (!own.equals(task)) {
      String method = own.equals("question-answering") ? "answer" : own;
      String cure = "call Bundle." + method + ", or bake with --task " + task;
      throw new BundleException("this bundle's task is " + own + ": " + cure);
    }
  }

  private void checkExposed(String name) {
    if (!parameters.contains(name)) {
      String takes = parameters.isEmpty() ? "none" : parameters.stream().collect(joining(", "));
      String problem = name + " is not a parameter of this bundle (it takes " + takes + ")";
      throw new InputException(problem + ": leave it out, or bake with --expose");
    }
  }

  private static String[] rows(List<String> texts) {
    return texts.toArray(new String[0]);
  }
}
