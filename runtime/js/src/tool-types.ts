/** The public types of tools. They have the shapes that transformers and OpenAI's clients have. */

import type { Message, Result } from "./types.js";

export interface ToolFunction {
  name: string;
  description?: string | undefined;
  /** The JSON schema of the arguments, which are an object. */
  parameters?: object | undefined;
}

export interface Tool {
  type: "function";
  function: ToolFunction;
}

/** All of these need a bundle that was baked `--with tools`. */
export interface ToolOptions {
  /** The tools on offer. */
  tools?: readonly (Tool | ToolFunction)[] | undefined;
  /** `"auto"`, `"none"`, `"required"`, or the name of the one tool to call. */
  tool_choice?: string | undefined;
  /** With `false`, a turn has at most one call. */
  parallel_tool_calls?: boolean | undefined;
  /**
   * What `readGrammar` has read from the file that `onnxbake grammar --tools` made of these tools.
   * Without it, a call names a tool on offer, but its arguments may be any JSON object.
   */
  tool_grammar?: Int32Array | readonly [] | undefined;
}

/** A call that the model asks for. To run it is up to the caller. */
export interface ToolCall {
  name: string;
  arguments: Record<string, unknown>;
  /** The arguments as the model wrote them. Parsing rounds an integer beyond 2 ** 53. */
  arguments_json: string;
}

/** A call in an assistant's message. Its `arguments` are an object, or the JSON of one. */
export interface MessageToolCall {
  type?: "function" | undefined;
  id?: string | undefined;
  function: { name: string; arguments: object | string };
}

/** The model's turn, with its parts. The name `Response` belongs to `fetch`. */
export interface ChatResponse extends Result {
  /** The text, without the reasoning and the calls. It is the same as `output`. */
  content: string;
  reasoning: string;
  tool_calls: ToolCall[];
  /** The turn as a message, which goes before the results of its calls. */
  message: Message;
}
