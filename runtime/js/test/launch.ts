/** Starts the Chromium that is on PATH, for the tests and the benchmark. */

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";

export function launch(...flags: string[]): Promise<Browser> {
  const executablePath = (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  assert(executablePath, "chromium is not on PATH: install it, as with `apt-get install chromium`");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", ...flags] });
}
