package notes;

import java.util.Map;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.tool.annotation.Tool;
import org.springframework.ai.tool.annotation.ToolParam;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Flux;

/** {@code GET /order?q=QUESTION} streams an answer, for which the model may look up an order. */
@RestController
class Orders {
  /** A real application would ask its database. */
  private static final Map<Integer, String> STATUSES =
      Map.of(
          1041, "A tire pump. It was delivered on Monday.",
          1042, "Two inner tubes. They have left Rotterdam, and arrive on Thursday.");

  private final ChatClient chat;

  Orders(ChatClient.Builder chat) {
    this.chat = chat.build();
  }

  @GetMapping(path = "/order", produces = "text/plain;charset=UTF-8")
  Flux<String> ask(@RequestParam("q") String question) {
    return chat.prompt(question).tools(this).stream().content().concatWithValues("\n");
  }

  @Tool(description = "Tells what an order holds, where it is and when it arrives.")
  String lookUpOrder(@ToolParam(description = "The order's number") int number) {
    return STATUSES.getOrDefault(number, "There is no such order.");
  }
}
