import assert from "node:assert/strict";
import { basename } from "node:path";
import { type TestContext, test } from "node:test";
import type { Page } from "playwright-core";
import type { Case, Outcome } from "./cases.js";
import { openPage } from "./chromium.js";
import {
  BUNDLES,
  caseNamed,
  casesOf,
  compare,
  compareStreams,
  OLD_INT4,
  PAIR,
  SPEECH_CASES,
  STREAM_BUNDLES,
  streamCasesOf,
  TOO_MUCH,
  TOOL_BUNDLES,
  toolCasesOf,
} from "./expected.js";
import { passesOrIsListed } from "./faults.js";

const WHISPER = "whisper.onnx";
const DEFAULT = "/ort/ort.bundle.min.mjs";
const WEBGPU = "/ort/ort.webgpu.bundle.min.mjs";
/** Loading takes seconds, so each bundle with stream cases runs in only one of the setups. */
const [ON_WEBGPU, ON_PROXY] = ["chat-portable.onnx", "chat-int8.onnx"];

/** The outcomes travel as JSON, since Playwright drops the score of a label named `__proto__`. */
async function outcomes(page: Page, entry: string, url: string, cases: Case[]): Promise<Outcome[]> {
  const call = { entry, url, cases, shared: "/build/test/cases.js" };
  const found = await page.evaluate(async ({ entry, url, cases, shared }) => {
    const { outcomes }: typeof import("./cases.js") = await import(shared);
    const ort = await import(entry);
    const options = { session: { executionProviders: ["wasm"] } };
    return JSON.stringify(await outcomes(ort, url, cases, options));
  }, call);
  return JSON.parse(found);
}

function casesAndReplayer(bundle: string): [{ name: string }[], string] {
  if (bundle === WHISPER) return [SPEECH_CASES, "/build/test/speech-cases.js"];
  if (TOOL_BUNDLES.includes(bundle)) return [toolCasesOf(bundle), "/build/test/tool-cases.js"];
  return [streamCasesOf(bundle), "/build/test/stream-cases.js"];
}

/** Runs the cases of one bundle. With `proxy`, onnxruntime-web runs the graph in a worker of its own. */
async function checkStreams(
  t: TestContext,
  page: Page,
  entry: string,
  bundle: string,
  proxy = false,
): Promise<void> {
  const [cases, shared] = casesAndReplayer(bundle);
  // The cases travel as JSON, since Playwright is slow to pass long lists.
  const call = { entry, proxy, json: JSON.stringify(cases), shared };
  const found = await page.evaluate(async ({ entry, proxy, json, shared }) => {
    const { replayed }: typeof import("./stream-cases.js") = await import(shared);
    const [ort, cases] = [await import(entry), JSON.parse(json)];
    ort.env.wasm.proxy = proxy;
    const options = { session: { executionProviders: ["wasm"] } };
    return JSON.stringify(await replayed(ort, `cases/${cases[0].bundle}`, cases, options));
  }, call);
  await compareStreams(t, cases, JSON.parse(found));
}

/** Returns how a long stream ends, if a timer that is set at its first piece aborts it. */
function endingWithTimer(page: Page): Promise<string> {
  const modules = { entry: DEFAULT, wrapper: "/build/src/index.js" };
  return page.evaluate(async ({ entry, wrapper }) => {
    const { Bundle }: typeof import("../src/index.js") = await import(wrapper);
    const bundle = await Bundle.open(await import(entry), "cases/stream-t5.onnx");
    const stopper = new AbortController();
    const options = { min_new_tokens: 200, max_new_tokens: 200, chunk_tokens: 1 };
    try {
      for await (const _ of bundle.stream("a", { ...options, signal: stopper.signal })) {
        setTimeout(() => stopper.abort());
      }
      return "finished";
    } catch (error) {
      return (error as Error).name;
    }
  }, modules);
}

/** Returns the message of each of several ways to fail at opening a bundle. */
function refusals(page: Page): Promise<string[]> {
  const pair = `fixtures/${encodeURIComponent(PAIR)}`;
  const modules = { entry: DEFAULT, wrapper: "/build/src/index.js", pair };
  return page.evaluate(async ({ entry, wrapper, pair }) => {
    const { Bundle }: typeof import("../src/index.js") = await import(wrapper);
    const ort = await import(entry);
    const flipped = async (url: string) => {
      const bytes = new Uint8Array(await (await fetch(url)).arrayBuffer());
      return bytes.with(bytes.length >> 1, ~Number(bytes[bytes.length >> 1]));
    };
    const t5 = await flipped("cases/t5.onnx");
    const data = await flipped(`${pair}.data`);
    const openings = [
      Bundle.open(ort, new Blob([t5])),
      Bundle.open(ort, t5.subarray(0, 1000)),
      Bundle.open(ort, pair, { data }),
      Bundle.open(ort, "cases/t5.onnx", { session: { executionProviders: ["webgpu"] } }),
      Bundle.open(ort, "cases/int4.onnx", { session: { graphOptimizationLevel: "disabled" } }),
    ];
    return Promise.all(openings.map((each) => each.then(String, ({ message }) => message)));
  }, modules);
}

test("onnxruntime-web", async (t) => {
  const page = await openPage(t);
  for (const bundle of BUNDLES) {
    const cases = casesOf(bundle);
    await passesOrIsListed(bundle, "wasm", async () =>
      compare(t, cases, await outcomes(page, DEFAULT, `cases/${bundle}`, cases)),
    );
  }
  for (const bundle of STREAM_BUNDLES.filter((each) => each !== ON_WEBGPU && each !== ON_PROXY)) {
    await passesOrIsListed(bundle, "wasm", () => checkStreams(t, page, DEFAULT, bundle));
  }
  for (const bundle of [...TOOL_BUNDLES, WHISPER]) await checkStreams(t, page, DEFAULT, bundle);
  await t.test("lets a timer abort a stream", async () =>
    assert.equal(await endingWithTimer(page), "AbortError"),
  );
  await t.test("fetches the data file beside a bundle", async (t) => {
    const [url, cases] = [`fixtures/${encodeURIComponent(PAIR)}`, [caseNamed("answers: answers")]];
    await compare(t, cases, await outcomes(page, DEFAULT, url, cases));
  });
  await t.test("refuses damage, another provider, and int4 without optimizations", async () => {
    const [blob, bytes, data, provider, int4] = await refusals(page);
    assert.match(String(blob), /^the file is damaged or cut short \(its checksum/);
    assert.match(String(bytes), /^the file is damaged or cut short \(it has 1000 bytes/);
    assert.match(String(data), /onnx\.data is damaged or cut short \(its checksum/);
    assert.match(String(provider), /^the execution provider webgpu /);
    assert.match(String(int4), /without graph optimizations on ONNX Runtime 1\.[\d.]+ on wasm: /);
  });
  await t.test("names a URL that leads nowhere", () =>
    assert.rejects(outcomes(page, DEFAULT, "no.onnx", []), /cannot read no.onnx \(HTTP status 404/),
  );
});

test("onnxruntime-web runs an int4 bundle of 0.1.0", async (t) => {
  const [page, { path, cases }] = [await openPage(t), OLD_INT4];
  const found = () => outcomes(page, DEFAULT, `old/${basename(path)}`, cases);
  await passesOrIsListed(path, "wasm", async () => compare(t, cases, await found()));
});

test("onnxruntime-web/webgpu, on its wasm provider", async (t) => {
  const page = await openPage(t);
  for (const bundle of [
    "portable.onnx",
    "portable-int4.onnx",
    "answers.onnx",
    "embed.onnx",
    "released-portable.onnx",
    "released-answers.onnx",
  ]) {
    const cases = casesOf(bundle);
    await compare(t, cases, await outcomes(page, WEBGPU, `cases/${bundle}`, cases));
  }
  await checkStreams(t, page, WEBGPU, ON_WEBGPU);
  await t.test("says how to bake for it", () =>
    assert.rejects(outcomes(page, WEBGPU, "cases/tokens.onnx", []), /bake with --portable/),
  );
});

test("onnxruntime-web with a proxy worker, which takes the memory of inputs away", async (t) => {
  const page = await openPage(t);
  for (const bundle of [ON_PROXY, WHISPER]) await checkStreams(t, page, DEFAULT, bundle, true);
});

test("onnxruntime-web says when its memory runs out", async (t) => {
  const page = await openPage(t);
  // WebAssembly's memory may then grow to 128 MiB, where the real 4 GiB would take long to fill.
  await page.evaluate(() => {
    WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
      construct: (Memory, [descriptor]) => new Memory({ ...descriptor, maximum: 2048 }),
    });
  });
  await assert.rejects(outcomes(page, DEFAULT, "fixtures/large.onnx", []), TOO_MUCH.loading);

  const small = caseNamed("t5: one text");
  const texts = { ...small.texts, text: [TOO_MUCH.text] };
  const cases = [{ ...small, texts, parameters: TOO_MUCH.options }, small];
  const [failed, ...later] = await outcomes(page, DEFAULT, "cases/t5.onnx", cases);
  assert.match(String(failed?.error), TOO_MUCH.calling);
  await compare(t, [small], later);
});
