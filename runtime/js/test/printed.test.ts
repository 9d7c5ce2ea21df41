import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { FIXTURES } from "./expected.js";

for (const { name, call, output } of JSON.parse(
  readFileSync(join(FIXTURES, "printed.json"), "utf8"),
)) {
  test(`the call that inspect prints for ${name} gives what Python's does`, () => {
    const options = { cwd: FIXTURES, input: call, encoding: "utf8" } as const;
    assert.notEqual(output.trim(), "");
    assert.equal(execFileSync(process.execPath, ["--input-type=module"], options), output);
  });
}
