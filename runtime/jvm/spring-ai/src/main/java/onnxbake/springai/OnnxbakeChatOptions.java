package onnxbake.springai;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import onnxbake.GenerateOptions;
import org.springframework.ai.chat.prompt.ChatOptions;
import org.springframework.ai.model.tool.DefaultToolCallingChatOptions;
import org.springframework.ai.model.tool.StructuredOutputChatOptions;
import org.springframework.ai.tool.ToolCallback;

/**
 * Spring AI's portable options, and the bundle's own {@link GenerateOptions} beneath them.
 *
 * <p>It can hold tools and an output schema only so that the model can refuse them. {@code
 * ChatClient} silently drops what a model's options cannot hold.
 */
public final class OnnxbakeChatOptions extends DefaultToolCallingChatOptions
    implements StructuredOutputChatOptions {
  private final GenerateOptions generateOptions;
  private final String outputSchema;

  private OnnxbakeChatOptions(
      Builder builder,
      ChatOptions portable,
      List<ToolCallback> tools,
      Map<String, Object> context) {
    super(
        tools,
        context,
        portable.getModel(),
        portable.getFrequencyPenalty(),
        portable.getMaxTokens(),
        portable.getPresencePenalty(),
        portable.getStopSequences(),
        portable.getTemperature(),
        portable.getTopK(),
        portable.getTopP());
    this.generateOptions = builder.generateOptions;
    this.outputSchema = builder.outputSchema;
  }

  public static Builder builder() {
    return new Builder();
  }

  /** Returns the options that the portable ones override, or null if none were set. */
  public GenerateOptions getGenerateOptions() {
    return generateOptions;
  }

  @Override
  public String getOutputSchema() {
    return outputSchema;
  }

  @Override
  public Builder mutate() {
    return builder()
        .combineWith(super.mutate())
        .generateOptions(generateOptions)
        .outputSchema(outputSchema);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof OnnxbakeChatOptions that
        && super.equals(that)
        && Objects.equals(generateOptions, that.generateOptions)
        && Objects.equals(outputSchema, that.outputSchema);
  }

  @Override
  public int hashCode() {
    return Objects.hash(super.hashCode(), generateOptions, outputSchema);
  }

  /** Builds the options of a model, or of one request. */
  public static final class Builder extends DefaultToolCallingChatOptions.Builder<Builder>
      implements StructuredOutputChatOptions.Builder<Builder> {
    private GenerateOptions generateOptions;
    private String outputSchema;

    private Builder() {}

    /**
     * Sets what Spring AI has no name for, such as beams, a seed or a grammar. Those of a request
     * override those of the model, one by one.
     */
    public Builder generateOptions(GenerateOptions options) {
      this.generateOptions = options;
      return this;
    }

    @Override
    public Builder outputSchema(String schema) {
      this.outputSchema = schema;
      return this;
    }

    @Override
    public Builder combineWith(ChatOptions.Builder<?> other) {
      super.combineWith(other);
      ChatOptions built = other.build();
      if (built instanceof OnnxbakeChatOptions own && own.generateOptions != null) {
        generateOptions =
            generateOptions == null
                ? own.generateOptions
                : own.generateOptions.over(generateOptions);
      }
      if (built instanceof StructuredOutputChatOptions output && output.getOutputSchema() != null) {
        outputSchema = output.getOutputSchema();
      }
      return this;
    }

    @Override
    public OnnxbakeChatOptions build() {
      return new OnnxbakeChatOptions(this, super.build(), toolCallbacks, toolContext);
    }
  }
}
