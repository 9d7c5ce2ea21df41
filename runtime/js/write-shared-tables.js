/** Turns the JSON files that all wrappers share into a module that a browser can load. */

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";

const exported = Object.entries({ FAULTS: "known_faults", RELEASED_FACTS: "released_facts" }).map(
  ([name, file]) => {
    const json = readFileSync(new URL(`../python/opening/${file}.json`, import.meta.url), "utf8");
    return `export const ${name} = ${json.trim()};\n`;
  },
);
const folder = new URL("build/src/", import.meta.url);
mkdirSync(folder, { recursive: true });
writeFileSync(new URL("shared-tables.js", folder), exported.join(""));
