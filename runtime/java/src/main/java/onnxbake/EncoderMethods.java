package onnxbake;

import static java.util.Collections.nCopies;
import static java.util.Collections.singletonList;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;

/**
 * The methods of {@link Bundle} for the tasks that read a text with an encoder.
 *
 * <p>A text that is too long for the model is cut. The logger {@code onnxbake} then warns, unless
 * the options have a {@link EncoderOptions#withTruncationHandler handler}.
 */
public abstract class EncoderMethods {
  private static final String ZERO_SHOT = "zero-shot-classification";

  final Session session;

  EncoderMethods(Session session) {
    this.session = session;
  }

  public float[] embed(String text) {
    return embed(text, new EncoderOptions());
  }

  public float[] embed(String text, EncoderOptions options) {
    return embed(singletonList(text), options).get(0);
  }

  public List<float[]> embed(List<String> texts) {
    return embed(texts, new EncoderOptions());
  }

  /** Returns the vector of each text. */
  public List<float[]> embed(List<String> texts, EncoderOptions options) {
    return encode(call("embed", texts), options, outputs -> outputs.vectors("embedding"));
  }

  public float[] rerank(String query, List<String> texts) {
    return rerank(query, texts, new EncoderOptions());
  }

  /** Returns each text's score, in the order of the texts. A higher one fits the query better. */
  public float[] rerank(String query, List<String> texts, EncoderOptions options) {
    return rerank(nCopies(texts == null ? 0 : texts.size(), query), texts, options);
  }

  /** Scores each text against the query at the same index. */
  public float[] rerank(List<String> queries, List<String> texts, EncoderOptions options) {
    BatchedCall call = call("rerank", texts).with("query", queries);
    List<Float> rows = encode(call, options, outputs -> boxed(outputs.floats("scores")));
    float[] scores = new float[rows.size()];
    for (int row = 0; row < scores.length; row++) {
      scores[row] = rows.get(row);
    }
    return scores;
  }

  public Classification classify(String text) {
    return classify(text, new EncoderOptions());
  }

  public Classification classify(String text, EncoderOptions options) {
    return classify(singletonList(text), options).get(0);
  }

  public List<Classification> classify(List<String> texts) {
    return classify(texts, new EncoderOptions());
  }

  /**
   * Returns each text's best label, with the scores of all labels. A zero-shot bundle takes them
   * from {@link EncoderOptions#withLabels(List)}.
   */
  public List<Classification> classify(List<String> texts, EncoderOptions options) {
    return classify(call(isZeroShot() ? ZERO_SHOT : "text-classification", texts), options);
  }

  public Classification classify(String text, String textPair) {
    return classify(text, textPair, new EncoderOptions());
  }

  /** Labels a pair of texts, such as a premise and a hypothesis. */
  public Classification classify(String text, String textPair, EncoderOptions options) {
    return classify(singletonList(text), singletonList(textPair), options).get(0);
  }

  /** Labels each text together with the one at the same index, or alone if that one is empty. */
  public List<Classification> classify(
      List<String> texts, List<String> textPairs, EncoderOptions options) {
    if (isZeroShot()) {
      throw new InputException("this bundle takes labels, and no pairs: leave the second text out");
    }
    return classify(call("text-classification", texts).with("text_pair", textPairs), options);
  }

  public List<Entity> entities(String text) {
    return entities(text, new EncoderOptions());
  }

  public List<Entity> entities(String text, EncoderOptions options) {
    return entities(singletonList(text), options).get(0);
  }

  public List<List<Entity>> entities(List<String> texts) {
    return entities(texts, new EncoderOptions());
  }

  /** Returns each text's entities, in order. A long text is read whole, in windows. */
  public List<List<Entity>> entities(List<String> texts, EncoderOptions options) {
    return encode(call("token-classification", texts), options, Entity::read);
  }

  /** Begins a call that has the input {@code text}. */
  final BatchedCall call(String task, List<String> texts) {
    return new BatchedCall(session, task).with("text", texts);
  }

  private List<Classification> classify(BatchedCall call, EncoderOptions options) {
    String[] given = (String[]) options.arguments.parameters.get("labels");
    return encode(
        call,
        options,
        outputs ->
            Classification.read(
                outputs, given == null ? session.metadata.list("labels") : Arrays.asList(given)));
  }

  private boolean isZeroShot() {
    return session.metadata.task.equals(ZERO_SHOT);
  }

  /** Returns each row's result, after it has reported the rows that were truncated. */
  private static <T> List<T> encode(
      BatchedCall call, EncoderOptions options, Function<Outputs, List<T>> read) {
    List<T> results = new ArrayList<>();
    List<Integer> truncated = new ArrayList<>();
    for (RowResult<T> row :
        call.run(options.arguments, outputs -> rows(read.apply(outputs), outputs))) {
      if (row.isTruncated) {
        truncated.add(results.size());
      }
      results.add(row.result);
    }
    if (!truncated.isEmpty()) {
      options.truncationHandler.accept(truncated);
    }
    return results;
  }

  private static <T> List<RowResult<T>> rows(List<T> results, Outputs outputs) {
    List<RowResult<T>> rows = new ArrayList<>();
    for (byte truncated : outputs.bytes("truncated")) {
      rows.add(new RowResult<>(results.get(rows.size()), truncated != 0));
    }
    return rows;
  }

  private static List<Float> boxed(float[] values) {
    List<Float> list = new ArrayList<>();
    for (float value : values) {
      list.add(value);
    }
    return list;
  }

  private static final class RowResult<T> {
    final T result;
    final boolean isTruncated;

    RowResult(T result, boolean isTruncated) {
      this.result = result;
      this.isTruncated = isTruncated;
    }
  }
}
