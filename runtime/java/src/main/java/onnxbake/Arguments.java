package onnxbake;

import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/** The parameters of a call, and how it is run. It is immutable. */
final class Arguments {
  static final Arguments NONE = new Arguments(Collections.emptyMap(), new Cancellation(), null);

  /** The parameters by their input names. Each is an array of String, long, int, float or Tool. */
  final Map<String, Object> parameters;

  final Cancellation cancellation;

  /** It is null if the caller has not chosen, and empty if the caller wants no prompt cache. */
  private final Optional<String> cacheScope;

  private Arguments(
      Map<String, Object> parameters, Cancellation cancellation, Optional<String> cacheScope) {
    this.parameters = parameters;
    this.cancellation = cancellation;
    this.cacheScope = cacheScope;
  }

  Arguments with(String name, Object values) {
    Map<String, Object> more = new HashMap<>(parameters);
    more.put(name, values);
    return new Arguments(more, cancellation, cacheScope);
  }

  Arguments with(Cancellation cancellation) {
    Objects.requireNonNull(cancellation, "cancellation");
    return new Arguments(parameters, cancellation, cacheScope);
  }

  Arguments withCacheScope(Optional<String> scope) {
    return new Arguments(parameters, cancellation, scope);
  }

  /** The scope of the {@link PromptCache} that the call may use, or null. */
  String cacheScope() {
    return cacheScope == null ? null : cacheScope.orElse(null);
  }

  /** Returns these arguments, and those of {@code defaults} where these have none. */
  Arguments over(Arguments defaults) {
    Map<String, Object> both = new HashMap<>(defaults.parameters);
    if (both.containsKey(Signature.TOOLS) && parameters.containsKey(Signature.TOOLS)) {
      both.remove(Signature.TOOL_GRAMMAR); // It belongs to the tools that are replaced.
    }
    both.putAll(parameters);
    return new Arguments(
        both,
        isCancellable() ? cancellation : defaults.cancellation,
        cacheScope == null ? defaults.cacheScope : cacheScope);
  }

  /** Whether the caller gave a cancellation. */
  boolean isCancellable() {
    return cancellation != NONE.cancellation;
  }
}
