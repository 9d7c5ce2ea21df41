import dev.langchain4j.data.message.SystemMessage;
import dev.langchain4j.data.message.UserMessage;
import dev.langchain4j.model.chat.StreamingChatModel;
import dev.langchain4j.model.chat.response.ChatResponse;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import onnxbake.Message;
import onnxbake.langchain4j.OnnxbakeStreamingChatModel;
import onnxbake.springai.OnnxbakeChatModel;
import org.springframework.ai.chat.client.ChatClient;

/**
 * Measures the reuse of prompts through both adapters, with their defaults. The arguments are
 * {@code time} or {@code memory}, and a chat bundle that streams. The second needs Linux.
 */
public class Reuse {
  private static final int SYSTEM_TOKENS = 1000;
  private static final int PAIRS = 5;
  private static final int REQUESTS = 1000;
  private static final int REQUESTS_A_ROW = 100;

  private static final GenerateOptions BRIEF = new GenerateOptions().withMaxNewTokens(2);
  private static final String[] WORDS =
      "the shop opens late and every order is sent by train unless a customer asks for help"
          .split(" ");
  private static final Random RANDOM = new Random(0);

  /** {@code stream} sends a request, and returns when its answer has ended. */
  private record Adapter(String name, Streamer stream) {
    double millisecondsToFirstPiece(String system, String question) {
      List<Long> times = new ArrayList<>();
      long start = System.nanoTime();
      stream.send(system, question, () -> times.add(System.nanoTime()));
      return (times.get(0) - start) / 1e6;
    }
  }

  private interface Streamer {
    void send(String system, String question, Runnable onPiece);
  }

  public static void main(String[] args) throws IOException {
    try (var bundle = Bundle.open(args[1])) {
      var adapters = List.of(langChain4j(bundle), springAi(bundle));
      switch (args[0]) {
        case "time" -> printTimes(bundle, adapters);
        case "memory" -> printMemory(adapters);
        default -> throw new IllegalArgumentException("give time or memory, not " + args[0]);
      }
    }
  }

  /** Each pair of requests has a new system prompt, and two questions. */
  private static void printTimes(Bundle bundle, List<Adapter> adapters) {
    var sample = List.of(Message.system(words(SYSTEM_TOKENS)), Message.user("When is it open?"));
    int tokens = bundle.respond(sample, BRIEF).inputIds().length;
    System.out.printf(
        "Milliseconds to the first piece, after %d tokens. Medians of %d:%n%n", tokens, PAIRS);
    System.out.println("| Adapter | First request | Second request | Share |\n|---|---|---|---|");
    for (Adapter adapter : adapters) {
      adapter.millisecondsToFirstPiece(words(20), "Hello"); // This loads the framework's classes.
      double[] first = new double[PAIRS];
      double[] second = new double[PAIRS];
      for (int pair = 0; pair < PAIRS; pair++) {
        String system = words(SYSTEM_TOKENS);
        first[pair] = adapter.millisecondsToFirstPiece(system, "When is it open?");
        second[pair] = adapter.millisecondsToFirstPiece(system, "How will you send my order?");
      }
      System.out.printf(
          "| %s | %.0f | %.0f | %.2f |%n",
          adapter.name, median(first), median(second), median(second) / median(first));
    }
  }

  /** The adapters take turns. No two prompts start alike, so each leaves a state in the cache. */
  private static void printMemory(List<Adapter> adapters) throws IOException {
    System.out.println("| Requests | Resident MB |\n|---|---|");
    for (int count = 1; count <= REQUESTS; count++) {
      String system = words(10 + RANDOM.nextInt(120));
      adapters.get(count % adapters.size()).stream.send(system, "When is it open?", () -> {});
      if (count % REQUESTS_A_ROW == 0) {
        System.out.printf("| %d | %.0f |%n", count, residentMegabytes());
      }
    }
  }

  private static Adapter langChain4j(Bundle bundle) {
    StreamingChatModel model =
        OnnxbakeStreamingChatModel.builder(bundle).defaultOptions(BRIEF).build();
    return new Adapter(
        "LangChain4j",
        (system, question, onPiece) -> {
          var end = new CompletableFuture<ChatResponse>();
          model.chat(
              List.of(SystemMessage.from(system), UserMessage.from(question)),
              Wrappers.handler(onPiece, end));
          end.join();
        });
  }

  private static Adapter springAi(Bundle bundle) {
    var client = ChatClient.create(new OnnxbakeChatModel(bundle, BRIEF));
    return new Adapter(
        "Spring AI",
        (system, question, onPiece) ->
            client.prompt(question).system(system).stream()
                .content()
                .doOnNext(piece -> onPiece.run())
                .blockLast());
  }

  /** Each of these words is one token. */
  private static String words(int count) {
    return RANDOM
        .ints(count, 0, WORDS.length)
        .mapToObj(at -> WORDS[at])
        .collect(Collectors.joining(" "));
  }

  private static double median(double[] values) {
    return Arrays.stream(values).sorted().toArray()[values.length / 2];
  }

  private static double residentMegabytes() throws IOException {
    String status = Files.readString(Path.of("/proc/self/status"));
    return Long.parseLong(status.split("VmRSS:")[1].split("kB")[0].trim()) * 1024 / 1e6;
  }
}
