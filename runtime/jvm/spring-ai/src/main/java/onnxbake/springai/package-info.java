/**
 * Spring AI's models, run in this process from a {@link onnxbake.Bundle}.
 *
 * <p>With Spring Boot, the {@link onnxbake.springai.OnnxbakeProperties properties} under {@code
 * spring.ai.onnxbake} open the bundles and make the models. A model that you construct does not own
 * its bundle, so close that yourself.
 */
package onnxbake.springai;
