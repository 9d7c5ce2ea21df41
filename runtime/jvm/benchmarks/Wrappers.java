import dev.langchain4j.data.segment.TextSegment;
import dev.langchain4j.model.chat.StreamingChatModel;
import dev.langchain4j.model.chat.response.ChatResponse;
import dev.langchain4j.model.chat.response.StreamingChatResponseHandler;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import onnxbake.AnswerOptions;
import onnxbake.Bundle;
import onnxbake.EncoderOptions;
import onnxbake.GenerateOptions;
import onnxbake.langchain4j.OnnxbakeChatModel;
import onnxbake.langchain4j.OnnxbakeEmbeddingModel;
import onnxbake.langchain4j.OnnxbakeScoringModel;
import onnxbake.langchain4j.OnnxbakeStreamingChatModel;

/** The call of a case through the library, and through each adapter that has such a call. */
final class Wrappers {
  private static final String JAVA = "Java";
  private static final String LANGCHAIN4J = "LangChain4j";
  private static final String SPRING_AI = "Spring AI";

  private Wrappers() {}

  static Map<String, Callable<?>> of(Bundle bundle, Interfaces.Case made) {
    Map<String, List<String>> columns = made.texts();
    List<String> texts = columns.getOrDefault("text", List.of());
    List<TextSegment> segments = texts.stream().map(TextSegment::from).toList();
    Map<String, Callable<?>> calls = new LinkedHashMap<>();
    switch (made.method()) {
      case "generate" -> {
        GenerateOptions options = options(made.parameters());
        calls.put(JAVA, () -> bundle.generate(texts, options));
        if (texts.size() == 1) {
          var chain = OnnxbakeChatModel.builder(bundle).defaultOptions(options).build();
          var spring = new onnxbake.springai.OnnxbakeChatModel(bundle, options);
          calls.put(LANGCHAIN4J, () -> chain.chat(texts.get(0)));
          calls.put(SPRING_AI, () -> spring.call(texts.get(0)));
        }
      }
      case "stream" -> {
        GenerateOptions options = options(made.parameters());
        var chain = OnnxbakeStreamingChatModel.builder(bundle).defaultOptions(options).build();
        var spring = new onnxbake.springai.OnnxbakeChatModel(bundle, options);
        calls.put(JAVA, () -> bundle.stream(texts.get(0), options, piece -> {}));
        calls.put(LANGCHAIN4J, () -> streamed(chain, texts.get(0)).get());
        calls.put(SPRING_AI, () -> spring.stream(texts.get(0)).blockLast());
      }
      case "embed" -> {
        var chain = new OnnxbakeEmbeddingModel(bundle);
        var spring = new onnxbake.springai.OnnxbakeEmbeddingModel(bundle);
        calls.put(JAVA, () -> bundle.embed(texts));
        calls.put(LANGCHAIN4J, () -> chain.embedAll(segments));
        calls.put(SPRING_AI, () -> spring.embed(texts));
      }
      case "rerank" -> {
        var chain = new OnnxbakeScoringModel(bundle);
        List<String> queries = columns.get("query");
        calls.put(JAVA, () -> bundle.rerank(queries, texts, new EncoderOptions()));
        calls.put(LANGCHAIN4J, () -> chain.scoreAll(segments, queries.get(0)));
      }
      case "classify" -> calls.put(JAVA, () -> bundle.classify(texts));
      case "entities" -> calls.put(JAVA, () -> bundle.entities(texts));
      case "tokenize" -> calls.put(JAVA, () -> bundle.tokenize(texts));
      case "answer" -> {
        List<String> questions = columns.get("question");
        List<String> contexts = columns.get("context");
        calls.put(JAVA, () -> bundle.answer(questions, contexts, new AnswerOptions()));
      }
      default -> throw new IllegalArgumentException("there is no method " + made.method());
    }
    return calls;
  }

  private static GenerateOptions options(Map<String, Integer> parameters) {
    var options =
        new GenerateOptions()
            .withoutPromptCache() // The raw call reads its whole prompt too.
            .withMinNewTokens(parameters.get("min_new_tokens"))
            .withMaxNewTokens(parameters.get("max_new_tokens"));
    Integer chunkTokens = parameters.get("chunk_tokens");
    return chunkTokens == null ? options : options.withChunkTokens(chunkTokens);
  }

  private static CompletableFuture<ChatResponse> streamed(StreamingChatModel model, String text) {
    var whole = new CompletableFuture<ChatResponse>();
    model.chat(text, handler(() -> {}, whole));
    return whole;
  }

  static StreamingChatResponseHandler handler(
      Runnable onPiece, CompletableFuture<ChatResponse> whole) {
    return new StreamingChatResponseHandler() {
      @Override
      public void onPartialResponse(String piece) {
        onPiece.run();
      }

      @Override
      public void onCompleteResponse(ChatResponse response) {
        whole.complete(response);
      }

      @Override
      public void onError(Throwable error) {
        whole.completeExceptionally(error);
      }
    };
  }
}
