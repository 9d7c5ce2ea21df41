/**
 * Times cases for `python -m benchmarks interfaces`, in the place that its argument names: Node or
 * Chromium. Each line of input is a `Case`, and gets a line with the times. Both are JSON.
 */

import { mkdtemp, rm, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ORT_IN_PAGE, openPage } from "./page.js";
import { type Case, time } from "./pairs.js";

async function answerEach(place: string, timed: (made: Case) => Promise<unknown>): Promise<void> {
  for await (const line of createInterface(process.stdin)) {
    console.log(JSON.stringify({ [place]: await timed(JSON.parse(line)) }));
  }
}

if (process.argv[2] === "Node") {
  await answerEach("Node", (made) => time("onnxruntime-node", made));
} else {
  // The page is served only this folder, which gets a link to each case's bundle.
  const folder = await mkdtemp(join(tmpdir(), "onnxbake-"));
  const page = await openPage(folder);
  let count = 0;
  try {
    await answerEach("Chromium", async (made) => {
      const name = `${count++}.onnx`;
      await symlink(made.bundle, join(folder, name));
      return page.call("pairs", "time", ORT_IN_PAGE, { ...made, bundle: `/models/${name}` });
    });
  } finally {
    await page.close();
    await rm(folder, { recursive: true });
  }
}
