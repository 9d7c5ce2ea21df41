/** Reads a bundle's metadata from its protobuf, as ONNX Runtime's JavaScript API hides it. */

import { BundleError, damaged } from "./errors.js";
import type { OpenFile } from "./files.js";
import { RELEASED_FACTS } from "./shared-tables.js";
import type { Metadata } from "./types.js";
import { type Field, fields } from "./wire.js";

const FORMAT = 1;
const METADATA_PROPS = 14;

export function readMetadata(file: OpenFile): Metadata {
  let metadata: Metadata | undefined;
  try {
    metadata = JSON.parse(property(file, "onnxbake") ?? "null");
  } catch (cause) {
    throw damaged(file.name, "its metadata is broken", cause);
  }
  if (typeof metadata?.format !== "number") {
    throw new BundleError(
      `${file.name} is no bundle: make one with \`onnxbake build MODEL -o FILE\``,
    );
  }
  if (metadata.format > FORMAT) {
    const formats = `format ${metadata.format}, and this onnxbake reads up to ${FORMAT}`;
    throw new BundleError(`${file.name} is a bundle of the newer ${formats}: upgrade onnxbake`);
  }
  return metadata.method ? metadata : withReleasedFacts(metadata);
}

/** Fills in what a bundle from before 0.3.0 does not say. A new task never goes into that table. */
export function withReleasedFacts(stored: Metadata): Metadata {
  const filled = { ...RELEASED_FACTS["every task"], ...RELEASED_FACTS[stored.task], ...stored };
  const chat = stored.chat as { before: string; after: string } | null;
  const template = new TextEncoder().encode([stored.prefix, chat?.before, chat?.after].join(""));
  return { ...filled, batch: { ...filled.batch, template_bytes: template.length } };
}

function property(file: OpenFile, wanted: string): string | undefined {
  const text = ({ start, end }: Field) => new TextDecoder().decode(file.read(start, end));
  for (const field of fields(file, { start: 0, end: file.size })) {
    if (field.number !== METADATA_PROPS) continue;
    const [key, value] = fields(file, field);
    if (key && value && text(key) === wanted) return text(value);
  }
  return undefined;
}
