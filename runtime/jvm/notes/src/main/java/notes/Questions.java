package notes;

import static java.util.stream.Collectors.joining;

import java.util.List;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.document.Document;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Flux;

/** {@code GET /ask?q=QUESTION} streams the answer as plain text, and then names its sources. */
@RestController
class Questions {
  private final Notes notes;
  private final ChatClient chat;

  Questions(Notes notes, ChatClient.Builder chat) {
    this.notes = notes;
    this.chat = chat.defaultSystem("Answer briefly from the notes.").build();
  }

  @GetMapping(path = "/ask", produces = "text/plain;charset=UTF-8")
  Flux<String> ask(@RequestParam("q") String question) {
    List<Document> found = notes.best(question);
    String context = found.stream().map(Document::getText).collect(joining("\n"));
    String files =
        found.stream()
            .map(it -> "" + it.getMetadata().get("file"))
            .distinct()
            .collect(joining(", "));
    return chat.prompt().user("Notes:\n" + context + "\n\nQuestion: " + question).stream()
        .content()
        .concatWithValues("\n\nFrom " + files + "\n");
  }
}
