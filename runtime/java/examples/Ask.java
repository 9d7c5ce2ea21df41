import onnxbake.Bundle;

/** {@code Ask BUNDLE QUESTION CONTEXT}. */
public class Ask {
  public static void main(String[] args) {
    try (var bundle = Bundle.open(args[0])) {
      System.out.println(bundle.answer(args[1], args[2]).answer());
    }
  }
}
