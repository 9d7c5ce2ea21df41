import "./telemetry.js";

export { Bundle } from "./bundle.js";
export type { Conversation } from "./conversation.js";
export type * from "./encoder-types.js";
export { BundleError, IncompleteAnswerError, InputError, OnnxbakeError } from "./errors.js";
export { readGrammar } from "./grammar.js";
export type { SegmentStream } from "./segment-stream.js";
export type * from "./speech-types.js";
export type { TextStream } from "./text-stream.js";
export type * from "./tool-types.js";
export type * from "./types.js";
