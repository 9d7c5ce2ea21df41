/** Gives paths, URLs, blobs and bytes one interface for reading. */

import { BundleError, damaged, InputError, oneLine } from "./errors.js";
import { outOfMemoryLoading } from "./out-of-memory.js";
import type { Source } from "./types.js";

export interface OpenFile {
  readonly name: string;
  readonly size: number;
  /** The bytes, or the path of a file on disk, whose weights are then never read here. */
  readonly content: string | Uint8Array;
  read(start: number, end: number): Uint8Array;
  /** Returns the source of another file in the same folder. */
  beside?(name: string): Source;
}

/** Loads Node's modules. An import would not do, as browser bundlers would try to resolve it. */
export const builtin: typeof process.getBuiltinModule = globalThis.process?.getBuiltinModule;
const IS_NODE = builtin !== undefined;
/** The least that is read from disk at a time, since a walk through a graph makes many tiny reads. */
const BLOCK_BYTES = 4096;

/** `unnamed` is what errors call a source that has no name of its own. */
export async function openFile(source: Source, unnamed = "the file"): Promise<OpenFile> {
  if (source instanceof Uint8Array) return inMemory(unnamed, source);
  if (source instanceof ArrayBuffer) return inMemory(unnamed, new Uint8Array(source));
  if (!(typeof source === "string" || source instanceof URL || source instanceof Blob)) {
    throw new InputError(`a file must be a path, a URL, a Blob or bytes, not ${typeof source}`);
  }
  const name = source instanceof Blob ? ((source as File).name ?? unnamed) : String(source);
  try {
    if (source instanceof Blob) return inMemory(name, new Uint8Array(await source.arrayBuffer()));
    if (IS_NODE && typeof source === "string") return onDisk(source);
    if (IS_NODE && name.startsWith("file:")) return onDisk(builtin("url").fileURLToPath(source));
    return await fetched(new URL(source, globalThis.location?.href));
  } catch (cause) {
    if (cause instanceof BundleError) throw cause;
    throw (
      outOfMemoryLoading(name, cause) ??
      new BundleError(`cannot read ${name} (${oneLine(cause)}): check that it is there`, {
        cause,
      })
    );
  }
}

function inMemory(name: string, content: Uint8Array): OpenFile {
  return { name, content, size: content.length, read: (...range) => content.subarray(...range) };
}

async function fetched(url: URL): Promise<OpenFile> {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`HTTP status ${response.status}`);
  const body = await response.arrayBuffer().catch((cause) => {
    throw outOfMemoryLoading(url.href, cause) ?? damaged(url.href, "its download broke off", cause);
  });
  const file = inMemory(url.href, new Uint8Array(body));
  return { ...file, beside: (name) => new URL(encodeURIComponent(name), url) };
}

function onDisk(name: string): OpenFile {
  const [fs, path] = [builtin("fs"), builtin("path")];
  const status = fs.statSync(name);
  if (!status.isFile()) throw new Error("not a file");
  fs.accessSync(name, fs.constants.R_OK);
  let block: { start: number; bytes: Uint8Array } = { start: 0, bytes: new Uint8Array() };
  return {
    name,
    size: status.size,
    content: name,
    beside: (other) => path.join(path.dirname(name), other),
    read(start, end) {
      if (start < block.start || end > block.start + block.bytes.length) {
        block = { start, bytes: readPart(name, start, Math.max(end - start, BLOCK_BYTES)) };
      }
      return block.bytes.subarray(start - block.start, end - block.start);
    },
  };
}

function readPart(name: string, start: number, length: number): Uint8Array {
  const [fs, bytes] = [builtin("fs"), new Uint8Array(length)];
  const descriptor = fs.openSync(name, "r");
  try {
    return bytes.subarray(0, fs.readSync(descriptor, bytes, 0, length, start));
  } finally {
    fs.closeSync(descriptor);
  }
}
