/**
 * The program of out-of-memory.test.ts. It caps its own address space with util-linux's prlimit,
 * and prints the errors that it then gets.
 */

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as ort from "onnxruntime-node";
import { Bundle } from "../src/index.js";
import { CASES, FIXTURES, TOO_MUCH } from "./expected.js";

const SPARE_BYTES = 64 * 2 ** 20;
const ONE_THREAD = { session: { intraOpNumThreads: 1 } };

function cap(bytes: number | "unlimited"): void {
  execFileSync("prlimit", [`--pid=${process.pid}`, `--as=${bytes}:`]);
}

async function errorUnderCap(work: () => Promise<unknown>): Promise<string> {
  const kilobytes = /VmSize:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))?.[1];
  cap(Number(kilobytes) * 1024 + SPARE_BYTES);
  const error = await work().then(() => "no error", String);
  cap("unlimited");
  return error;
}

const bundle = await Bundle.open(ort, join(CASES, "t5.onnx"), ONE_THREAD);
const brief = () => bundle.generate("a", { max_new_tokens: 4 });
const before = await brief();
const found = {
  loading: await errorUnderCap(() => Bundle.open(ort, join(FIXTURES, "large.onnx"), ONE_THREAD)),
  calling: await errorUnderCap(() => bundle.generate(TOO_MUCH.text, TOO_MUCH.options)),
  stillWorks: (await brief()) === before,
};
console.log(JSON.stringify(found));
