package onnxbake.springai;

import onnxbake.Bundle;

/** Words what a bundle cannot do. Spring AI's own models throw the same type. */
final class Refusals {
  private Refusals() {}

  static IllegalArgumentException unsupported(String what, String cure) {
    return new IllegalArgumentException("onnxbake does not support " + what + ": " + cure);
  }

  static void checkTask(Bundle bundle, String task) {
    if (!task.equals(bundle.task())) {
      String what = "a bundle of the task " + bundle.task() + " here";
      throw unsupported(what, "give one that was baked with --task " + task);
    }
  }

  /** Options may name no model, or the bundle's own. */
  static void checkModel(Bundle bundle, String model) {
    if (model != null && !bundle.model().equals(model)) {
      throw unsupported("the model " + model, "leave it out, to get " + bundle.model());
    }
  }
}
