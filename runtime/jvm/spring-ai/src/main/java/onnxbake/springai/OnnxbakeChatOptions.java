package onnxbake.springai;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import onnxbake.GenerateOptions;
import onnxbake.JsonLimits;
import org.springframework.ai.chat.prompt.ChatOptions;
import org.springframework.ai.model.tool.DefaultToolCallingChatOptions;
import org.springframework.ai.model.tool.StructuredOutputChatOptions;
import org.springframework.ai.tool.ToolCallback;

/** Spring AI's portable options, and the bundle's own {@link GenerateOptions} beneath them. */
public final class OnnxbakeChatOptions extends DefaultToolCallingChatOptions
    implements StructuredOutputChatOptions {
  private final GenerateOptions generateOptions;
  private final String outputSchema;
  private final JsonLimits jsonLimits;
  private final String toolChoice;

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
    this.jsonLimits = builder.jsonLimits;
    this.toolChoice = builder.toolChoice;
  }

  public static Builder builder() {
    return new Builder();
  }

  /** Returns the options that the portable ones override, or null if none were set. */
  public GenerateOptions getGenerateOptions() {
    return generateOptions;
  }

  /** Returns the limits of an answer in JSON, or null if none were set. */
  public JsonLimits getJsonLimits() {
    return jsonLimits;
  }

  /** Returns the tool choice, or null if none was set. */
  public String getToolChoice() {
    return toolChoice;
  }

  @Override
  public String getOutputSchema() {
    return outputSchema;
  }

  @Override
  public Builder mutate() {
    return builder().combineWith(super.mutate()).withOwnOptionsOf(this);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof OnnxbakeChatOptions that
        && super.equals(that)
        && Objects.equals(generateOptions, that.generateOptions)
        && Objects.equals(outputSchema, that.outputSchema)
        && Objects.equals(jsonLimits, that.jsonLimits)
        && Objects.equals(toolChoice, that.toolChoice);
  }

  @Override
  public int hashCode() {
    return Objects.hash(super.hashCode(), generateOptions, outputSchema, jsonLimits, toolChoice);
  }

  /** Builds the options of a model, or of one request. */
  public static final class Builder extends DefaultToolCallingChatOptions.Builder<Builder>
      implements StructuredOutputChatOptions.Builder<Builder> {
    private GenerateOptions generateOptions;
    private String outputSchema;
    private JsonLimits jsonLimits;
    private String toolChoice;

    private Builder() {}

    /**
     * Sets what Spring AI has no name for, such as beams, a seed or a grammar. Those of a request
     * override those of the model, one by one.
     */
    public Builder generateOptions(GenerateOptions options) {
      this.generateOptions = options;
      return this;
    }

    /** Sets how long the strings and lists of an entity, or of any answer in JSON, may be. */
    public Builder jsonLimits(JsonLimits limits) {
      this.jsonLimits = limits;
      return this;
    }

    /**
     * Sets {@code auto}, {@code none}, {@code required}, or the name of the one tool to call. The
     * last two do not hold for a turn that follows results, so that the model can answer.
     */
    public Builder toolChoice(String choice) {
      this.toolChoice = choice;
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
      return withOwnOptionsOf(other.build());
    }

    /** Takes over those of the options that are not portable, where they are set. */
    Builder withOwnOptionsOf(ChatOptions built) {
      if (built instanceof OnnxbakeChatOptions own && own.jsonLimits != null) {
        jsonLimits = own.jsonLimits;
      }
      if (built instanceof OnnxbakeChatOptions own && own.toolChoice != null) {
        toolChoice = own.toolChoice;
      }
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
