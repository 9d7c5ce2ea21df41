package onnxbake.springai;

import static org.springframework.ai.audio.transcription.observation.TranscriptionModelObservationDocumentation.TRANSCRIPTION_MODEL_OPERATION;

import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationRegistry;
import io.micrometer.observation.contextpropagation.ObservationThreadLocalAccessor;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Objects;
import onnxbake.Audio;
import onnxbake.Bundle;
import onnxbake.Segment;
import onnxbake.TranscribeOptions;
import onnxbake.Transcript;
import org.springframework.ai.audio.transcription.AudioTranscription;
import org.springframework.ai.audio.transcription.AudioTranscriptionOptions;
import org.springframework.ai.audio.transcription.AudioTranscriptionPrompt;
import org.springframework.ai.audio.transcription.AudioTranscriptionResponse;
import org.springframework.ai.audio.transcription.AudioTranscriptionResponseMetadata;
import org.springframework.ai.audio.transcription.TranscriptionModel;
import org.springframework.ai.audio.transcription.observation.DefaultTranscriptionModelObservationConvention;
import org.springframework.ai.audio.transcription.observation.TranscriptionModelObservationContext;
import org.springframework.core.io.Resource;
import reactor.core.publisher.Flux;
import reactor.core.scheduler.Schedulers;

/**
 * Transcribes a WAV file, with a bundle of the task {@code transcribe}. A response's metadata has
 * the whole {@link Transcript} under {@link #TRANSCRIPT}, or in a stream the {@link Segment} under
 * {@link #SEGMENT}.
 */
public final class OnnxbakeTranscriptionModel implements TranscriptionModel {
  public static final String TRANSCRIPT = "transcript";
  public static final String SEGMENT = "segment";

  private final Bundle bundle;
  private final TranscribeOptions defaults;
  private final ObservationRegistry observations;

  public OnnxbakeTranscriptionModel(Bundle bundle) {
    this(bundle, new TranscribeOptions(), ObservationRegistry.NOOP);
  }

  /** Each call is reported to {@code observations}. */
  public OnnxbakeTranscriptionModel(
      Bundle bundle, TranscribeOptions defaults, ObservationRegistry observations) {
    Refusals.checkTask(bundle, "transcribe");
    this.bundle = bundle;
    this.defaults = Objects.requireNonNull(defaults, "defaults");
    this.observations = Objects.requireNonNull(observations, "observations");
  }

  @Override
  public AudioTranscriptionResponse call(AudioTranscriptionPrompt prompt) {
    TranscriptionModelObservationContext context = context(prompt, false);
    return observation(context)
        .observe(
            () -> {
              Transcript whole = bundle.transcribe(audio(prompt), options(prompt));
              context.setResponse(response(whole.text(), TRANSCRIPT, whole));
              return context.getResponse();
            });
  }

  /**
   * Gives a response for each segment, whose text ends in a space so that the texts can be joined.
   * It needs a bundle baked with {@code --with stream}. Cancelling stops the model.
   */
  @Override
  public Flux<AudioTranscriptionResponse> stream(AudioTranscriptionPrompt prompt) {
    return Flux.deferContextual(
        caller -> {
          Observation observation =
              observation(context(prompt, true))
                  .parentObservation(caller.getOrDefault(ObservationThreadLocalAccessor.KEY, null))
                  .start();
          return Flux.fromStream(
                  () -> bundle.transcribeStream(audio(prompt), options(prompt)).stream())
              .map(segment -> response(segment.text() + " ", SEGMENT, segment))
              .subscribeOn(Schedulers.boundedElastic())
              .doOnError(observation::error)
              .doFinally(signal -> observation.stop());
        });
  }

  private TranscribeOptions options(AudioTranscriptionPrompt prompt) {
    AudioTranscriptionOptions given = prompt.getOptions();
    Refusals.checkModel(bundle, given == null ? null : given.getModel());
    return given instanceof OnnxbakeTranscriptionOptions own
        ? own.options().over(defaults)
        : defaults;
  }

  private static Audio audio(AudioTranscriptionPrompt prompt) {
    Resource resource = prompt.getInstructions();
    try {
      if (resource.isFile()) {
        return Audio.fromWav(resource.getFile().getPath());
      }
      try (InputStream stream = resource.getInputStream()) {
        return Audio.fromWav(stream);
      }
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  private static AudioTranscriptionResponse response(String text, String key, Object details) {
    var metadata = new AudioTranscriptionResponseMetadata();
    metadata.put(key, details);
    return new AudioTranscriptionResponse(new AudioTranscription(text), metadata);
  }

  private static TranscriptionModelObservationContext context(
      AudioTranscriptionPrompt prompt, boolean isStream) {
    return TranscriptionModelObservationContext.builder()
        .prompt(prompt)
        .provider("onnxbake")
        .streaming(isStream)
        .build();
  }

  private Observation observation(TranscriptionModelObservationContext context) {
    return TRANSCRIPTION_MODEL_OPERATION.observation(
        null, new DefaultTranscriptionModelObservationConvention(), () -> context, observations);
  }
}
