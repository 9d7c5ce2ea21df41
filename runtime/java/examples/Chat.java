import onnxbake.Bundle;
import onnxbake.GenerateOptions;

/**
 * {@code Chat BUNDLE MESSAGE...} answers each message in turn, and prints as it goes. Bake the
 * bundle with {@code --with messages,stream}.
 */
public class Chat {
  public static void main(String[] args) {
    try (var bundle = Bundle.open(args[0]);
        var talk = bundle.conversation(new GenerateOptions().withMaxNewTokens(40))) {
      for (int turn = 1; turn < args.length; turn++) {
        talk.stream(args[turn]).forEach(System.out::print);
        System.out.println();
      }
    }
  }
}
