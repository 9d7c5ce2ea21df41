package onnxbake;

/**
 * What entering a state does to the one number with which the graph counts characters and items.
 * Nested counts are the digits of that number, and the innermost is the highest.
 */
final class Counter {
  /** Outside all that is counted. */
  static final Counter NONE = new Counter(1, 0, 0);

  private static final long MAX_COUNT = 1L << 36;

  /** The place value of this digit. */
  final int unit;

  /** What is added to the digit, which is 0 or 1. */
  final int step;

  /** The digit must stay below this. With 0, the digit and all higher ones are dropped. */
  final int limit;

  private Counter(int unit, int step, int limit) {
    this.unit = unit;
    this.step = step;
    this.limit = limit;
  }

  /** Whether the graph's number has room for a digit here that goes up to {@code most}. */
  boolean canCount(int most, boolean holdsDigits) {
    return unit * (most + 1L) <= (holdsDigits ? Integer.MAX_VALUE : MAX_COUNT);
  }

  Counter counting(int step, int limit) {
    return new Counter(unit, step, limit);
  }

  /** Returns the counter of the states inside something that is counted below {@code limit}. */
  Counter inside(int limit) {
    return new Counter(unit * limit, 0, 0);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Counter
        && unit == ((Counter) other).unit
        && step == ((Counter) other).step
        && limit == ((Counter) other).limit;
  }

  @Override
  public int hashCode() {
    return (unit * 31 + limit) * 2 + step;
  }
}
