/** Shows an answer while it comes. */

import { byId, element } from "./dom.js";
import type { Remote } from "./remote.js";
import { card, cards } from "./results.js";
import type { Call, CallResult } from "./worker.js";

/** The page follows a growing answer if it is scrolled to within this many pixels of its end. */
const NEAR_THE_END = 48;

/**
 * Makes the call, and adds its answer to `parent`. The pieces go into one card, which the finished
 * cards then replace. If the call fails, the pieces that came stay, with a note that says so.
 */
export async function showAnswer(
  remote: Remote,
  call: Call,
  parent: HTMLElement,
  onPiece?: (piece: string) => void,
): Promise<CallResult> {
  const live = card("");
  const output = live.firstElementChild as HTMLElement;
  live.classList.add("unfinished");
  live.ariaBusy = "true"; // A screen reader then waits for the whole answer.
  parent.append(live);
  byId("outcome").scrollIntoView({ block: "nearest" });
  try {
    const found = await remote.run(call, (piece) => {
      following(() => output.append(piece));
      onPiece?.(piece);
    });
    following(() => live.replaceWith(...cards(found)));
    return found;
  } catch (error) {
    live.ariaBusy = "false";
    live.append(element("p", { className: "note" }, "not finished"));
    if (!output.textContent) live.remove();
    throw error;
  }
}

/** Makes a change, and keeps the end of the page in view unless the reader has scrolled away. */
function following(change: () => void): void {
  const outcome = byId("outcome");
  const wasAtEnd = outcome.getBoundingClientRect().bottom < innerHeight + NEAR_THE_END;
  change();
  if (wasAtEnd) outcome.scrollIntoView({ block: "end" });
}
