package onnxbake;

/**
 * Chooses how many tokens each call of a stream asks for. A pause costs a few milliseconds, so a
 * slow model pauses after each token, and a fast one less often. All wrappers have the same rule.
 */
final class Pace {
  /** The first piece should come as soon as it can. */
  static final long FIRST_TOKENS = 1;

  private static final long MAX_TOKENS = 8;
  private static final long NANOS_BETWEEN_PIECES = 100_000_000;

  private Pace() {}

  /** Returns the next call's tokens, given that the last call made {@code tokens} in this time. */
  static long nextTokens(long tokens, long nanos) {
    long fitting = tokens * NANOS_BETWEEN_PIECES / Math.max(nanos, 1);
    return Math.max(1, Math.min(fitting, MAX_TOKENS));
  }
}
