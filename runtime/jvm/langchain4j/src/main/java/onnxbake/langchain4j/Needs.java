package onnxbake.langchain4j;

import dev.langchain4j.exception.UnsupportedFeatureException;
import java.util.Objects;
import onnxbake.Bundle;

/** Checks that a bundle fits a model, and words what no bundle can do. */
final class Needs {
  private Needs() {}

  static Bundle task(Bundle bundle, String task) {
    Objects.requireNonNull(bundle, "bundle");
    if (!bundle.task().equals(task)) {
      throw new IllegalArgumentException(
          "this bundle's task is %s: give one that was baked with --task %s"
              .formatted(bundle.task(), task));
    }
    return bundle;
  }

  /** A request may name no model, or the bundle's own. */
  static void modelName(Bundle bundle, String name) {
    if (name != null && !name.equals(bundle.model())) {
      String cure = "this bundle holds " + bundle.model() + ", so leave it out";
      throw unsupported("the modelName " + name, cure);
    }
  }

  static UnsupportedFeatureException unsupported(String what, String cure) {
    return new UnsupportedFeatureException("onnxbake does not support " + what + ": " + cure);
  }
}
