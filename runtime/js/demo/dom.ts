export type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

export function byId<T extends HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

export function controls(selector: string): Control[] {
  return [...document.querySelectorAll<Control>(selector)];
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
