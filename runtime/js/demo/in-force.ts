/** Says what shapes the next answer, since most fields are folded away. */

import type { Metadata } from "../src/index.js";
import { defaultInEffect } from "./defaults.js";
import { byId, type Control, element } from "./dom.js";
import type { Call } from "./worker.js";

/** `folded` are the fields that may be out of sight. Each that has a value gets a sign. */
export function showInForce(metadata: Metadata, options: Call["options"], folded: Control[]): void {
  const signs: Node[] = folded.filter(({ value }) => value !== "").map(sign);
  if (metadata.has_default_grammar && !("choices" in options)) {
    signs.push(element("span", { className: "note" }, "Answers keep to a baked grammar."));
  }
  byId("in-force").replaceChildren(...signs);
  byId("no-stream").textContent = whyNoStream(metadata, options);
}

/** The sign is a button, which empties the field. */
function sign(control: Control): HTMLElement {
  const value =
    control instanceof HTMLSelectElement
      ? control.selectedOptions[0]?.text
      : control.value.split("\n").filter(Boolean).join(", ");
  const onclick = () => {
    control.value = "";
    control.dispatchEvent(new Event("input", { bubbles: true }));
    byId("more-label").focus();
  };
  const properties = { type: "button", title: `Clear ${control.id}`, onclick } as const;
  return element("button", properties, element("span", {}, `${control.id}: ${value}`));
}

/** Returns why a bundle that can stream will give this answer at once, or else the empty string. */
function whyNoStream(metadata: Metadata, options: Call["options"]): string {
  if (!metadata.features.includes("stream") || metadata.task !== "generate") return "";
  const inEffect = (name: string) =>
    Number(options[name] ?? defaultInEffect(name, metadata, options));
  const several = ["num_beams", "num_return_sequences"].filter((name) => inEffect(name) > 1);
  if (!several.length) return "";
  const cause = several.map((name) => `${name} is ${inEffect(name)}`).join(" and ");
  const change = several.every((name) => byId(name)) ? "set" : "bake again, and set";
  const cure = `To see words as they come, ${change} ${several.join(" and ")} to 1.`;
  return `The answer comes all at once, because ${cause}. ${cure}`;
}
