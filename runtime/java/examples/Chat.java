import onnxbake.Bundle;
import onnxbake.GenerateOptions;

/** {@code Chat BUNDLE MESSAGE}. The bundle holds the chat template. */
public class Chat {
  public static void main(String[] args) {
    try (var bundle = Bundle.open(args[0])) {
      System.out.println(bundle.generate(args[1], new GenerateOptions().withMaxNewTokens(40)));
    }
  }
}
