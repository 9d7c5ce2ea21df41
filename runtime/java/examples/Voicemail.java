import onnxbake.Bundle;
import onnxbake.Segment;
import onnxbake.TranscribeOptions;

/** {@code Voicemail BUNDLE FILE.wav}. A telephone's mu-law at 8 kHz needs no converting. */
public class Voicemail {
  public static void main(String[] args) {
    try (var bundle = Bundle.open(args[0])) {
      var message = bundle.transcribe(args[1], new TranscribeOptions().withTimestamps(true));
      System.out.printf(
          "%.0f seconds, in the language %s%n", message.duration(), message.language());
      for (Segment segment : message.segments()) {
        System.out.printf("%5.1f  %s%n", segment.start(), segment.text());
      }
    }
  }
}
