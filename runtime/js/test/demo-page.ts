/** What a user does on the demo page. */

import type { Page } from "playwright-core";

export const field = (page: Page, label: string) => page.getByLabel(label, { exact: true });
export const click = (page: Page, name: string) =>
  page.getByRole("button", { name, exact: true }).click();
export const status = (page: Page, hasText: string) =>
  page.getByRole("status").filter({ hasText }).waitFor();
export const alert = (page: Page, hasText: string) =>
  page.getByRole("alert").filter({ hasText }).waitFor();

export async function fill(page: Page, values: object): Promise<void> {
  for (const [label, value] of Object.entries(values)) await field(page, label).fill(String(value));
}

export async function load(page: Page, path: string): Promise<void> {
  await field(page, "Bundle").setInputFiles(path);
  await status(page, "Loaded");
}

export async function outputs(page: Page): Promise<string[]> {
  await status(page, "Done");
  return page.locator(".output").allTextContents();
}
