/** Each test starts a process without the suite's own setting, and so loads only a stand-in. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { CASES } from "./expected.js";

const imported = (path: string) => `import(${JSON.stringify(new URL(path, import.meta.url))})`;
const IMPORT = imported("../src/index.js");
const OPEN = `Promise.all([${IMPORT}, ${imported("stand-in.js")}])
  .then(([{ Bundle }, { standIn }]) => Bundle.open(standIn(), process.env.BUNDLE))
  .catch((error) => console.log(error.message))`;
const IN_WORKER = `new (require("node:worker_threads").Worker)(${JSON.stringify(OPEN)}, { eval: true })`;

function printed(program: string, ORT_DISABLE_TELEMETRY?: string): string {
  const env = { ...process.env, ORT_DISABLE_TELEMETRY, BUNDLE: join(CASES, "tokens.onnx") };
  return execFileSync(process.execPath, ["--eval", program], { env, encoding: "utf8" });
}

test("telemetry is off before the runtime starts, unless the caller keeps it", () => {
  assert.match(printed(OPEN), /stand-in with 1/);
  assert.match(printed(OPEN, ""), /stand-in with 1/);
  assert.match(printed(OPEN, "0"), /stand-in with 0/);
});

test("a worker, which cannot set the variable, is refused until the main thread has", () => {
  assert.match(printed(IN_WORKER), /^a worker cannot turn off .*: import "onnxbake" in the main/);
  assert.match(printed(`${IMPORT}.then(() => ${IN_WORKER})`), /stand-in with 1/);
  assert.match(printed(IN_WORKER, "0"), /stand-in with 0/);
});

test("a variable that only the worker has does not count, as the runtime cannot see it", () => {
  const env = 'env: { ...process.env, ORT_DISABLE_TELEMETRY: "1" }';
  const program = IN_WORKER.replace("eval: true", `eval: true, ${env}`);
  assert.match(printed(program), /^a worker cannot turn off/);
});
