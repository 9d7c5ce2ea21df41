/** A static file server on localhost, for the demo page and the browser tests. */

import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { extname, join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Folders by the start of a URL's path. The first match wins. */
const FOLDERS = {
  "/ort/": join(ROOT, "node_modules", "onnxruntime-web", "dist"),
  "/build/": join(ROOT, "build"),
  "/": join(ROOT, "demo"),
};
const TYPES: Record<string, string> = {
  ".css": "text/css",
  ".html": "text/html",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".wasm": "application/wasm",
};
/** Without these, WebAssembly gets only one thread. */
const ISOLATION = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
};

export async function serve(port: number, more = {}): Promise<{ server: Server; url: string }> {
  const server = createServer(async (request, response) => {
    try {
      const file = locate(request.url ?? "/", { ...more, ...FOLDERS });
      const content = await readFile(file);
      const type = TYPES[extname(file)] ?? "application/octet-stream";
      response.writeHead(200, { ...ISOLATION, "Content-Type": type }).end(content);
    } catch {
      response.writeHead(404).end("Not found");
    }
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/` };
}

function locate(url: string, folders: Record<string, string>): string {
  const path = decodeURIComponent(url.replace(/\?.*/, ""));
  const match = Object.entries(folders).find(([start]) => path.startsWith(start));
  if (!match || path.includes("..")) throw new RangeError(`${path} is not served`);
  return join(match[1], path.slice(match[0].length) || "index.html");
}
