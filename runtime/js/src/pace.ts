/** Chooses how many tokens each call of a stream asks for. Every wrapper has the same rule. */

const TARGET_MILLISECONDS = 150;
const MAX_CHUNK_TOKENS = 16;

/** A pause copies the prompt's cache, so a longer prompt has to pause less often. */
const PROMPT_TOKENS_PER_TOKEN = 64;

/** The first piece should come as soon as it can. */
export const FIRST_CHUNK_TOKENS = 1;

/** Returns the next call's tokens, given that the last call made `tokens` in this time. */
export function nextChunkTokens(tokens: number, prompt: number, milliseconds: number): number {
  // A browser's clock is coarse, and may say that a call took no time.
  const fitting = Math.floor((tokens * TARGET_MILLISECONDS) / Math.max(milliseconds, 1));
  const least = Math.floor(prompt / PROMPT_TOKENS_PER_TOKEN);
  return Math.min(Math.max(fitting, least, 1), MAX_CHUNK_TOKENS);
}
