export { Bundle } from "./bundle.js";
export { BundleError, InputError, OnnxbakeError } from "./errors.js";
export type {
  Answer,
  AnswerOptions,
  GenerateOptions,
  Metadata,
  OpenOptions,
  Result,
  Runtime,
  Source,
} from "./types.js";
