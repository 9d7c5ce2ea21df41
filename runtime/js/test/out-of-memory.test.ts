/** Memory really runs out here, in a process of its own. browser.test.ts does so in WebAssembly. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { TOO_MUCH } from "./expected.js";

const skip = process.platform !== "linux" && "prlimit is Linux's";

test("onnxruntime-node says when memory runs out", { skip }, () => {
  const program = fileURLToPath(new URL("capped.js", import.meta.url));
  const env = { ...process.env, MALLOC_ARENA_MAX: "1" }; // Other arenas hold space in reserve.
  const printed = execFileSync(process.execPath, [program], { env, timeout: 120_000 });
  const { loading, calling, stillWorks } = JSON.parse(String(printed));
  assert.match(loading, TOO_MUCH.loading);
  assert.match(calling, TOO_MUCH.calling);
  assert(stillWorks);
});
