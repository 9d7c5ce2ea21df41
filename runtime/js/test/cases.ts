/** Runs one of the cases that every wrapper must pass. Node and the browser both load this. */

import { Bundle, InputError, type OpenOptions, type Runtime, type Source } from "../src/index.js";

export interface Case {
  name: string;
  bundle: string;
  task: string;
  texts: {
    text: string[];
    question: string[];
    context: string[];
    query: string[];
    text_pair?: string[];
  };
  parameters: object;
  results?: unknown[];
  truncated?: number[];
  tolerance?: number;
  error?: string;
}

export type Outcome = Pick<Case, "results" | "truncated" | "error">;

/** The cases start all at once, and the release behind them, as a caller may do. */
export async function outcomes(
  ort: Runtime,
  source: Source,
  cases: Case[],
  options?: OpenOptions,
): Promise<Outcome[]> {
  const bundle = await Bundle.open(ort, source, options);
  const running = cases.map((each) =>
    outcome(bundle, each).catch((error) => ({
      error: error instanceof InputError ? error.message : String(error),
    })),
  );
  await bundle.release();
  return Promise.all(running);
}

async function outcome(bundle: Bundle, each: Case): Promise<Outcome> {
  const { task, texts, parameters } = each;
  if (task === "generate") return { results: await bundle.run(texts.text, parameters) };
  if (task === "tokenize") return { results: await bundle.tokenize(texts.text) };
  if (task === "question-answering") {
    const answers = await bundle.answer(texts.question, texts.context, parameters);
    return { results: answers.map((found, row) => inCodePoints(found, texts.context[row])) };
  }
  const truncated: number[] = [];
  const onTruncated = (indices: number[]) => truncated.push(...indices);
  return { results: await encoded(bundle, each, { ...parameters, onTruncated }), truncated };
}

async function encoded(bundle: Bundle, { task, texts }: Case, options: object): Promise<unknown[]> {
  const { text, query, text_pair } = texts;
  if (task === "embed") return (await bundle.embed(text, options)).map((row) => Array.from(row));
  if (task === "rerank") return bundle.rerank(query, text, options);
  if (task !== "token-classification") return bundle.classify(text, { ...options, text_pair });
  const rows = await bundle.entities(text, options);
  return rows.map((entities, row) => entities.map((found) => inCodePoints(found, text[row])));
}

/** Returns the span with Python's offsets. */
function inCodePoints(span: { start: number; end: number }, text = ""): object {
  const codePoints = (end: number) => Array.from(text.slice(0, end)).length;
  return { ...span, start: codePoints(span.start), end: codePoints(span.end) };
}
