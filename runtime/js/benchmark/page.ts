/** A page in Chromium, in which the benchmarks call the modules of this folder. */

import { serve } from "../demo/server.js";
import { launch } from "../test/launch.js";

export const ORT_IN_PAGE = "/ort/ort.wasm.bundle.min.mjs";

/** `models` is the folder that the page finds under /models/. Values and results are JSON. */
export async function openPage(models: string) {
  const { server, url } = await serve(0, { "/models/": models });
  const browser = await launch();
  const page = await browser.newPage();
  await page.goto(url);
  return {
    async call(module: string, name: string, ...values: unknown[]): Promise<unknown> {
      const result = await page.evaluate(
        async ({ path, name, json }) =>
          JSON.stringify([await (await import(path))[name](...JSON.parse(json))]),
        { path: `/build/benchmark/${module}.js`, name, json: JSON.stringify(values) },
      );
      return JSON.parse(result)[0];
    },
    async close(): Promise<void> {
      await browser.close();
      server.close();
    },
  };
}
