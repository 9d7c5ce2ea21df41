package notes;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;

/**
 * Answers questions about a folder of notes, and about orders. Its properties make the three
 * models.
 */
@SpringBootApplication(proxyBeanMethods = false)
public class NotesApplication {
  public static void main(String[] args) {
    SpringApplication.run(NotesApplication.class, args);
  }
}
