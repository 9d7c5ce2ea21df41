import java.io.IOException;
import java.nio.file.*;
import java.util.*;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import onnxbake.*;

/** {@code Search EMBEDDER RERANKER FOLDER QUERY} prints the three notes that fit the query best. */
public class Search {
  public static void main(String[] args) throws IOException {
    var files = new ArrayList<Path>();
    try (var folder = Files.newDirectoryStream(Path.of(args[2]), "*.{txt,md}")) {
      folder.forEach(files::add);
    }
    var notes = new ArrayList<String>();
    for (Path file : files) notes.add(Files.readString(file));
    try (var embedder = Bundle.open(args[0]);
        var reranker = Bundle.open(args[1])) {
      List<float[]> vectors = embedder.embed(notes, new EncoderOptions().withPrompt("document"));
      float[] query = embedder.embed(args[3], new EncoderOptions().withPrompt("query"));
      List<Integer> hits = best(20, notes.size(), note -> dot(query, vectors.get(note)));
      float[] scores = reranker.rerank(args[3], hits.stream().map(notes::get).toList());
      for (int hit : best(3, hits.size(), at -> scores[at])) {
        System.out.printf("%.3f %s%n", scores[hit], files.get(hits.get(hit)).getFileName());
      }
    }
  }

  static List<Integer> best(int most, int count, IntToDoubleFunction score) {
    var order = Comparator.<Integer>comparingDouble(score::applyAsDouble).reversed();
    return IntStream.range(0, count).boxed().sorted(order).limit(most).toList();
  }

  /** This is the cosine, if the model normalizes or was baked with {@code --normalize}. */
  static double dot(float[] a, float[] b) {
    return IntStream.range(0, a.length).mapToDouble(at -> a[at] * b[at]).sum();
  }
}
