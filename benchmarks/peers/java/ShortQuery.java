import ai.djl.huggingface.tokenizers.HuggingFaceTokenizer;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtSession;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import onnxbake.Bundle;

/**
 * {@code ShortQuery BUNDLE EXPORT TOKENIZER THREADS REPEATS QUERY...} embeds one query at a time,
 * with a bundle and with a plain export behind the native tokenizer. The two take turns. Each line
 * of the output has the milliseconds that all queries took, with the export and with the bundle.
 */
public class ShortQuery {
  private static final int WARM_UPS = 10;
  private static final int PAUSE_MILLIS = 100;
  private static final double LEAST_COSINE = 0.95;

  private interface Embedder {
    float[] embed(String text) throws Exception;
  }

  public static void main(String[] arguments) throws Exception {
    // Without these, DJL reports its use over the network.
    System.setProperty("ai.djl.offline", "true");
    System.setProperty("OPT_OUT_TRACKING", "true");
    int threads = Integer.parseInt(arguments[3]);
    int repeats = Integer.parseInt(arguments[4]);
    List<String> queries = Arrays.asList(arguments).subList(5, arguments.length);
    var settings = Map.of("padding", "false");
    try (var bundle = Bundle.open(arguments[0], threads);
        var session = open(arguments[1], threads);
        var tokenizer = HuggingFaceTokenizer.newInstance(Path.of(arguments[2]), settings)) {
      Embedder plain = text -> embed(session, tokenizer, text);
      if (dot(plain.embed(queries.get(0)), bundle.embed(queries.get(0))) < LEAST_COSINE) {
        throw new IllegalStateException("the export and the bundle give different vectors");
      }
      for (int round = -WARM_UPS; round < repeats; round++) {
        String times = millis(plain, queries) + " " + millis(bundle::embed, queries);
        if (round >= 0) {
          System.out.println(times);
        }
      }
    }
  }

  private static OrtSession open(String path, int threads) throws Exception {
    var options = new OrtSession.SessionOptions();
    options.setIntraOpNumThreads(threads);
    return OrtEnvironment.getEnvironment().createSession(path, options);
  }

  /** The pause lets the idle threads of the other session stop spinning. */
  private static double millis(Embedder embedder, List<String> queries) throws Exception {
    Thread.sleep(PAUSE_MILLIS);
    long start = System.nanoTime();
    for (String query : queries) {
      embedder.embed(query);
    }
    return (System.nanoTime() - start) / 1e6;
  }

  /** Returns the mean of the hidden states, at the length 1. */
  private static float[] embed(OrtSession session, HuggingFaceTokenizer tokenizer, String text)
      throws Exception {
    var encoding = tokenizer.encode(text);
    try (var ids = row(encoding.getIds());
        var mask = row(encoding.getAttentionMask());
        var types = row(encoding.getTypeIds());
        var result =
            session.run(
                Map.of("input_ids", ids, "attention_mask", mask, "token_type_ids", types))) {
      FloatBuffer hidden = ((OnnxTensor) result.get(0)).getFloatBuffer();
      float[] vector = new float[hidden.remaining() / encoding.getIds().length];
      while (hidden.hasRemaining()) {
        for (int i = 0; i < vector.length; i++) {
          vector[i] += hidden.get();
        }
      }
      float length = (float) Math.sqrt(dot(vector, vector));
      for (int i = 0; i < vector.length; i++) {
        vector[i] /= length;
      }
      return vector;
    }
  }

  private static OnnxTensor row(long[] values) throws Exception {
    return OnnxTensor.createTensor(OrtEnvironment.getEnvironment(), new long[][] {values});
  }

  private static double dot(float[] first, float[] second) {
    double sum = 0;
    for (int i = 0; i < first.length; i++) {
      sum += first[i] * second[i];
    }
    return sum;
  }
}
