/** Runs one of the cases that every wrapper must pass. Node and the browser both load this. */

import { Bundle, InputError, type OpenOptions, type Runtime, type Source } from "../src/index.js";

export interface Case {
  name: string;
  bundle: string;
  task: string;
  texts: { text: string[]; question: string[]; context: string[] };
  parameters: object;
  results?: unknown[];
  error?: string;
}

export type Outcome = Pick<Case, "results" | "error">;

/** The cases start all at once, and the release behind them, as a caller may do. */
export async function outcomes(
  ort: Runtime,
  source: Source,
  cases: Case[],
  options?: OpenOptions,
): Promise<Outcome[]> {
  const bundle = await Bundle.open(ort, source, options);
  const running = cases.map((each) =>
    results(bundle, each).then(
      (results) => ({ results }),
      (error) => ({ error: error instanceof InputError ? error.message : String(error) }),
    ),
  );
  await bundle.release();
  return Promise.all(running);
}

async function results(bundle: Bundle, { task, texts, parameters }: Case): Promise<unknown[]> {
  if (task === "generate") return bundle.run(texts.text, parameters);
  if (task === "tokenize") return bundle.tokenize(texts.text);
  const answers = await bundle.answer(texts.question, texts.context, parameters);
  return answers.map((found, row) => {
    const codePoints = (end: number) => Array.from(texts.context[row]?.slice(0, end) ?? "").length;
    return { ...found, start: codePoints(found.start), end: codePoints(found.end) };
  });
}
