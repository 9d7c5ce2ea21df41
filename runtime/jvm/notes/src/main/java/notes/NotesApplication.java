package notes;

import onnxbake.Bundle;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;

/** Answers questions about a folder of notes. Its properties make the chat and embedding models. */
@SpringBootApplication(proxyBeanMethods = false)
public class NotesApplication {
  public static void main(String[] args) {
    SpringApplication.run(NotesApplication.class, args);
  }

  /** Spring AI has no interface for a reranker, so this bundle is called directly. */
  @Bean
  Bundle reranker(@Value("${notes.reranker}") String path) {
    return Bundle.open(path);
  }
}
