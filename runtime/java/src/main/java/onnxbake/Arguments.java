package onnxbake;

import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/** The parameters and the cancellation of a call. It is immutable. */
final class Arguments {
  static final Arguments NONE = new Arguments(Collections.emptyMap(), new Cancellation());

  /** The parameters by their input names. Each is an array of String, long, int or float. */
  final Map<String, Object> parameters;

  final Cancellation cancellation;

  private Arguments(Map<String, Object> parameters, Cancellation cancellation) {
    this.parameters = parameters;
    this.cancellation = cancellation;
  }

  Arguments with(String name, Object values) {
    Map<String, Object> more = new HashMap<>(parameters);
    more.put(name, values);
    return new Arguments(more, cancellation);
  }

  Arguments with(Cancellation cancellation) {
    return new Arguments(parameters, Objects.requireNonNull(cancellation, "cancellation"));
  }

  /** Returns these arguments, and those of {@code defaults} where these have none. */
  Arguments over(Arguments defaults) {
    Map<String, Object> both = new HashMap<>(defaults.parameters);
    both.putAll(parameters);
    return new Arguments(both, isCancellable() ? cancellation : defaults.cancellation);
  }

  /** Whether the caller gave a cancellation. */
  boolean isCancellable() {
    return cancellation != NONE.cancellation;
  }
}
