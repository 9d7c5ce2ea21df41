/** Chooses how many tokens each call of a stream asks for. Every wrapper has the same rule. */

const TARGET_MILLISECONDS = 100;
const MAX_CHUNK_TOKENS = 8;

/** The first piece should come as soon as it can. */
export const FIRST_CHUNK_TOKENS = 1;

/**
 * Returns how many tokens would have taken 100 ms at the pace of the previous call. A pause costs a
 * few milliseconds, so this is smooth on a slow model and cheap on a fast one.
 */
export function nextChunkTokens(tokens: number, milliseconds: number): number {
  // A browser's clock is coarse, and may say that a call took no time.
  const fitting = Math.floor((tokens * TARGET_MILLISECONDS) / Math.max(milliseconds, 1));
  return Math.min(Math.max(fitting, 1), MAX_CHUNK_TOKENS);
}
