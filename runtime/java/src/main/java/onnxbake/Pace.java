package onnxbake;

/** Chooses how many tokens each call of a stream asks for. All wrappers have the same rule. */
final class Pace {
  /** The first piece should come as soon as it can. */
  static final long FIRST_TOKENS = 1;

  private static final long MAX_TOKENS = 16;
  private static final long NANOS_BETWEEN_PIECES = 150_000_000;

  /** A pause copies the prompt's cache, so a longer prompt has to pause less often. */
  private static final long PROMPT_TOKENS_PER_TOKEN = 64;

  private Pace() {}

  /** Returns the next call's tokens, given that the last call made {@code tokens} in this time. */
  static long nextTokens(long tokens, long promptTokens, long nanos) {
    long fitting = tokens * NANOS_BETWEEN_PIECES / Math.max(nanos, 1);
    long least = Math.max(promptTokens / PROMPT_TOKENS_PER_TOKEN, 1);
    return Math.min(Math.max(fitting, least), MAX_TOKENS);
  }
}
