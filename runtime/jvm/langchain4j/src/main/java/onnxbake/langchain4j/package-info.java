/**
 * LangChain4j's models, run in this process from a {@link onnxbake.Bundle}.
 *
 * <p>A model does not own its bundle, so several may share one. Close the bundle when they are no
 * longer used.
 */
package onnxbake.langchain4j;
