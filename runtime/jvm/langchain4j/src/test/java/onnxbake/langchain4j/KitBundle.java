package onnxbake.langchain4j;

import static org.junit.jupiter.api.extension.ConditionEvaluationResult.disabled;
import static org.junit.jupiter.api.extension.ConditionEvaluationResult.enabled;

import java.lang.reflect.Method;
import onnxbake.Bundle;
import onnxbake.GenerateOptions;
import org.junit.jupiter.api.extension.ConditionEvaluationResult;
import org.junit.jupiter.api.extension.ExecutionCondition;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * The bundle for LangChain4j's tests of chat models. Some of them ask for facts, such as Germany's
 * capital, so they run only with the real model that {@code -Dchat.bundle} names.
 */
final class KitBundle implements ExecutionCondition {
  private static final String REAL = System.getProperty("chat.bundle");
  private static final String NEEDS_NO_FACTS =
      "should_fail_if_.*|.*maxOutputTokens.*|.*common_parameters.*";

  static final GenerateOptions OPTIONS = REAL == null ? Bundles.SAMPLING : new GenerateOptions();

  static Bundle get() {
    return REAL == null ? Bundles.chat() : Bundles.at(REAL);
  }

  @Override
  public ConditionEvaluationResult evaluateExecutionCondition(ExtensionContext context) {
    String name = context.getTestMethod().map(Method::getName).orElse(null);
    return REAL != null || name == null || name.matches(NEEDS_NO_FACTS)
        ? enabled("the model can pass it")
        : disabled("it needs a real model: run `make -C runtime/java kit`");
  }
}
