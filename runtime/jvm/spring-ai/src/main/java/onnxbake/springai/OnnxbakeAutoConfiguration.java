package onnxbake.springai;

import io.micrometer.observation.ObservationRegistry;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/**
 * Makes a model for each bundle that the {@link OnnxbakeProperties properties} name, and closes the
 * bundles with the application. They are beans too, but are injected only by their names.
 */
@AutoConfiguration(
    beforeName =
        "org.springframework.ai.model.chat.client.autoconfigure.ChatClientAutoConfiguration")
@EnableConfigurationProperties(OnnxbakeProperties.class)
public final class OnnxbakeAutoConfiguration {
  private OnnxbakeAutoConfiguration() {}

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnProperty("spring.ai.onnxbake.chat.bundle")
  @ConditionalOnProperty(
      name = "spring.ai.model.chat",
      havingValue = "onnxbake",
      matchIfMissing = true)
  @ConditionalOnMissingBean(OnnxbakeChatModel.class)
  static class Chat {
    @Bean(defaultCandidate = false)
    Bundle onnxbakeChatBundle(OnnxbakeProperties properties) {
      return properties.chat().open();
    }

    /** A bean of {@link GenerateOptions} gives the defaults for which no property is set. */
    @Bean
    OnnxbakeChatModel onnxbakeChatModel(
        @Qualifier("onnxbakeChatBundle") Bundle bundle,
        OnnxbakeProperties properties,
        ObjectProvider<GenerateOptions> defaults,
        ObjectProvider<ObservationRegistry> observations) {
      return new OnnxbakeChatModel(
          bundle,
          properties.chat().over(defaults.getIfAvailable(GenerateOptions::new)),
          observations.getIfUnique(() -> ObservationRegistry.NOOP));
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnProperty("spring.ai.onnxbake.embedding.bundle")
  @ConditionalOnProperty(
      name = "spring.ai.model.embedding",
      havingValue = "onnxbake",
      matchIfMissing = true)
  @ConditionalOnMissingBean(OnnxbakeEmbeddingModel.class)
  static class Embedding {
    @Bean(defaultCandidate = false)
    Bundle onnxbakeEmbeddingBundle(OnnxbakeProperties properties) {
      return properties.embedding().open();
    }

    @Bean
    OnnxbakeEmbeddingModel onnxbakeEmbeddingModel(
        @Qualifier("onnxbakeEmbeddingBundle") Bundle bundle,
        OnnxbakeProperties properties,
        ObjectProvider<ObservationRegistry> observations) {
      OnnxbakeProperties.Embedding own = properties.embedding();
      return new OnnxbakeEmbeddingModel(
          bundle,
          own.withPrompt(own.queryPrompt()),
          own.withPrompt(own.documentPrompt()),
          observations.getIfUnique(() -> ObservationRegistry.NOOP));
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnProperty("spring.ai.onnxbake.rerank.bundle")
  @ConditionalOnMissingBean(OnnxbakeReranker.class)
  static class Rerank {
    @Bean(defaultCandidate = false)
    Bundle onnxbakeRerankBundle(OnnxbakeProperties properties) {
      return properties.rerank().open();
    }

    @Bean
    OnnxbakeReranker onnxbakeReranker(
        @Qualifier("onnxbakeRerankBundle") Bundle bundle, OnnxbakeProperties properties) {
      return properties.rerank().reranker(bundle);
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnProperty("spring.ai.onnxbake.transcription.bundle")
  @ConditionalOnProperty(
      name = "spring.ai.model.audio.transcription",
      havingValue = "onnxbake",
      matchIfMissing = true)
  @ConditionalOnMissingBean(OnnxbakeTranscriptionModel.class)
  static class Transcription {
    @Bean(defaultCandidate = false)
    Bundle onnxbakeTranscriptionBundle(OnnxbakeProperties properties) {
      return properties.transcription().open();
    }

    @Bean
    OnnxbakeTranscriptionModel onnxbakeTranscriptionModel(
        @Qualifier("onnxbakeTranscriptionBundle") Bundle bundle,
        OnnxbakeProperties properties,
        ObjectProvider<ObservationRegistry> observations) {
      return new OnnxbakeTranscriptionModel(
          bundle,
          properties.transcription().options(),
          observations.getIfUnique(() -> ObservationRegistry.NOOP));
    }
  }
}
