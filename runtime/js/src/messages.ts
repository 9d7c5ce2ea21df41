/** Checks messages, and converts them to the values of the inputs `text` and `role`. */

import { InputError } from "./errors.js";
import { shown, type Values } from "./feeds.js";
import type { Message } from "./types.js";

/** The index of a role is its number in the graph. */
const ROLES = ["system", "user", "assistant"];

export function toPrompt(messages: readonly Message[]): Values {
  if (!checkedList(messages).length) {
    throw new InputError("there are no messages: give at least one of the user's");
  }
  for (const [index, message] of messages.entries()) check(message, `messages[${index}]`);
  return {
    text: messages.map(({ content }) => content),
    role: messages.map(({ role }) => ROLES.indexOf(role)),
  };
}

export function checkedList(messages: readonly Message[]): readonly Message[] {
  if (Array.isArray(messages)) return messages;
  throw new InputError(`messages must be an array of { role, content }, not ${shown(messages)}`);
}

export function checkedText(name: string, text: unknown): string {
  if (typeof text === "string") return text;
  throw new InputError(`${name} must be a string, not ${shown(text)}`);
}

function check(message: Message, name: string): void {
  if (typeof message !== "object" || message === null) {
    throw new InputError(`${name} must be { role, content }, not ${shown(message)}`);
  }
  if (!ROLES.includes(message.role)) {
    const roles = "system, user or assistant";
    throw new InputError(`${name}.role must be ${roles}, not ${shown(message.role)}`);
  }
  const other = Object.keys(message).find((key) => key !== "role" && key !== "content");
  if (other !== undefined) {
    throw new InputError(`${name} has ${other}, which a bundle cannot read: give role and content`);
  }
  checkedText(`${name}.content`, message.content);
}
