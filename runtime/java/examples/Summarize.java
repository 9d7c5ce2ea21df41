import java.nio.file.Files;
import java.nio.file.Path;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;

/** {@code Summarize BUNDLE FILE}. */
public class Summarize {
  public static void main(String[] args) throws Exception {
    String article = Files.readString(Path.of(args[1]));
    try (var bundle = Bundle.open(args[0])) {
      var options = new GenerateOptions().withNumBeams(4).withMaxNewTokens(60);
      System.out.println(bundle.generate(article, options));
    }
  }
}
