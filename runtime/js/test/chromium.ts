/** One headless Chromium and one server, for the tests of a file. */

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { after, type TestContext } from "node:test";
import { chromium, type Page } from "playwright-core";
import { serve } from "../demo/server.js";
import { CASES, FIXTURES, OLD_INT4 } from "./expected.js";

const executablePath = (process.env.PATH ?? "")
  .split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);
assert(executablePath, "chromium is not on PATH: install it, as with `apt-get install chromium`");

const browser = await chromium.launch({
  executablePath,
  args: [
    ...["--disable-gpu", "--disable-quic"],
    // Optimizing the WebAssembly would take longer than the tiny bundles run.
    "--js-flags=--liftoff-only",
    // The microphone is then one that beeps, and nobody is asked before it is used.
    ...["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"],
  ],
});
const { server, url } = await serve(0, {
  "/cases/": CASES,
  "/fixtures/": FIXTURES,
  "/old/": dirname(OLD_INT4.path),
});

after(async () => {
  await browser.close();
  server.close();
});

export async function openPage(t: TestContext): Promise<Page> {
  const page = await browser.newPage();
  t.after(() => page.close());
  await page.goto(url);
  return page;
}
