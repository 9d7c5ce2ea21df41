package onnxbake.springai;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.json.JsonMapper;

/** Applications are configured with what released-properties.txt lists, by name and type. */
class ReleasedPropertiesTest {
  @Test
  void nothingReleasedIsRemovedOrChanged() throws IOException {
    Path described = Path.of("target/classes/META-INF/spring-configuration-metadata.json");
    List<String> properties =
        new JsonMapper()
            .readTree(described)
            .get("properties")
            .valueStream()
            .map(it -> it.get("name").asString() + ": " + it.get("type").asString())
            .toList();
    Path released = Path.of("src/test/resources/released-properties.txt");
    assertThat(Files.readAllLines(released)).isNotEmpty().isSubsetOf(properties);
  }
}
