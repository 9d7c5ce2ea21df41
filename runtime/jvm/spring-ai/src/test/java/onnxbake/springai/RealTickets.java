package onnxbake.springai;

import java.io.IOException;
import onnxbake.Tickets;
import org.junit.jupiter.api.Test;
import org.springframework.ai.chat.client.ChatClient;

/** {@code make -C runtime/java tickets} runs this with a real bundle. */
class RealTickets {
  @Test
  void everyTicketBecomesARecord() throws IOException {
    Tickets.triageAll(
        "ChatClient.entity",
        bundle -> {
          ChatClient client = ChatClient.create(new OnnxbakeChatModel(bundle));
          return ticket -> client.prompt(ticket).call().entity(Tickets.Triage.class);
        });
  }
}
