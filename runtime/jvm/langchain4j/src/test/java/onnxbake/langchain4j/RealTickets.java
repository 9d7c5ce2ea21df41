package onnxbake.langchain4j;

import dev.langchain4j.service.AiServices;
import java.io.IOException;
import onnxbake.Tickets;
import org.junit.jupiter.api.Test;

/** {@code make -C runtime/java tickets} runs this with a real bundle. */
class RealTickets {
  interface Desk {
    Tickets.Triage triage(String ticket);
  }

  @Test
  void everyTicketBecomesARecord() throws IOException {
    Tickets.triageAll(
        "AiServices",
        bundle -> AiServices.create(Desk.class, OnnxbakeChatModel.builder(bundle).build())::triage);
  }
}
