/** The public types of `embed`, `rerank`, `classify` and `entities`. */

/** A parameter that is left out has its baked default. */
export interface EncoderOptions {
  /** A longer text, or pair of texts, is cut to this many tokens. */
  max_input_length?: number | undefined;
  /** Stops the call after its current batch. The signal's reason is then thrown. */
  signal?: AbortSignal | undefined;
  /**
   * Replaces the console's warning about texts that were cut. If there are any, it gets their
   * indices once, before the call returns. What it throws is thrown by the call.
   */
  onTruncated?: ((indices: number[]) => void) | undefined;
}

export interface EmbedOptions extends EncoderOptions {
  /** A name from `metadata.prompts`, such as "query". The empty string clears a baked default. */
  prompt?: string | undefined;
}

export interface ClassifyOptions extends EncoderOptions {
  /** For a model of pairs, the second text: one for all, or one for each. */
  text_pair?: string | readonly string[] | undefined;
  /** For a zero-shot bundle, which needs them: the labels to choose from. */
  labels?: readonly string[] | undefined;
  /** The sentence that a text is tested for, with `{}` in the place of the label. */
  hypothesis_template?: string | undefined;
  /** Whether to score each label alone, as several may be true. Else the scores add up to 1. */
  multi_label?: boolean | undefined;
}

/** The label that scores best, with its score. `scores` has that of every label. */
export interface Classification {
  label: string;
  score: number;
  scores: Record<string, number>;
}

/** A span of a text, with a label such as "PER". Its `text` is that text's `slice(start, end)`. */
export interface Entity {
  label: string;
  text: string;
  score: number;
  start: number;
  end: number;
}
