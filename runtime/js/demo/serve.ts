/** `make demo`: serves the page until it is interrupted. */

import { serve } from "./server.js";

const port = Number(process.argv[2]);
try {
  console.log(`Open ${(await serve(port)).url}`);
} catch (error) {
  console.error(`cannot serve on port ${port} (${error}): run \`make demo PORT=...\` with another`);
  process.exitCode = 1;
}
