package onnxbake;

import java.util.Arrays;

/**
 * Limits on what a JSON schema leaves unlimited. A small model often repeats itself in a list or a
 * string, and without them it goes on to the length limit. It is immutable.
 */
public final class JsonLimits {
  /** What {@link #withMaxLength} and {@link #withMaxItems} take for no limit. */
  public static final int UNLIMITED = Integer.MAX_VALUE;

  /** Strings and lists of any length, and a depth of 4. */
  public static final JsonLimits NONE = new JsonLimits().onlyDepth();

  final int maxLength;
  final int maxItems;
  final int maxDepth;

  /** The adapters' defaults: 2,000 characters, 50 items, and a depth of 4. */
  public JsonLimits() {
    this(2000, 50, 4);
  }

  private JsonLimits(int maxLength, int maxItems, int maxDepth) {
    if (Math.min(maxLength, Math.min(maxItems, maxDepth)) < 1) {
      throw new InputException("each of the JsonLimits must be at least 1");
    }
    this.maxLength = maxLength;
    this.maxItems = maxItems;
    this.maxDepth = maxDepth;
  }

  /** Most characters in a string that has no {@code maxLength} and no format. */
  public JsonLimits withMaxLength(int characters) {
    return new JsonLimits(characters, maxItems, maxDepth);
  }

  /** Most items in a list that has no {@code maxItems}, and most entries in a map. */
  public JsonLimits withMaxItems(int items) {
    return new JsonLimits(maxLength, items, maxDepth);
  }

  /** Most levels of a recursive schema, and of a value of any type. */
  public JsonLimits withMaxDepth(int levels) {
    return new JsonLimits(maxLength, maxItems, levels);
  }

  JsonLimits onlyDepth() {
    return new JsonLimits(UNLIMITED, UNLIMITED, maxDepth);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof JsonLimits && Arrays.equals(values(), ((JsonLimits) other).values());
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(values());
  }

  private int[] values() {
    return new int[] {maxLength, maxItems, maxDepth};
  }
}
