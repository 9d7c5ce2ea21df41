/** Turns the table of known faults, which all wrappers share, into a module that a browser can load. */

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";

const table = readFileSync(new URL("../python/opening/known_faults.json", import.meta.url), "utf8");
const folder = new URL("build/src/", import.meta.url);
mkdirSync(folder, { recursive: true });
writeFileSync(new URL("fault-table.js", folder), `export const FAULTS = ${table.trim()};\n`);
