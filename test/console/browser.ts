import { readFileSync } from "node:fs";
import axe from "axe-core";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import type { Client, TestVault } from "../support/vault.ts";
import { launchChromium, newPage } from "./chromium.ts";

export const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true };

/** One browser for a file. Any test fails whose pages throw, break the CSP, or ask another origin for anything. */
export function useBrowser(vault: TestVault, otherOrigins: string[] = []) {
  let browser: Browser;
  const faults: string[] = [];
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    expect(faults.splice(0)).toEqual([]);
  });
  afterAll(() => browser?.close());

  /** Opens an address of the console in a new profile, signed in as the caller if there is one. */
  return async function visit(caller: Client | undefined, address = "", options: BrowserContextOptions = {}) {
    const origins = [vault.url, ...otherOrigins];
    const page = await newPage(browser, vault.url, caller, options);
    page.on("request", (request) => origins.includes(new URL(request.url()).origin) || faults.push(request.url()));
    page.on("pageerror", (error) => faults.push(String(error.stack)));
    page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
    await page.goto(`${vault.url}/#/${address}`);
    return page;
  };
}

type Within = Page | Locator;

export const button = (within: Within, name: string | RegExp) => within.getByRole("button", { name, exact: true });
export const link = (within: Within, name: string | RegExp) => within.getByRole("link", { name, exact: true });
export const content = (page: Page) => page.getByRole("region", { name: "Content" });
export const see = (within: Within, text: string | RegExp) =>
  within.getByText(text).filter({ visible: true }).first().waitFor();
export const go = (page: Page, address: string) => page.goto(new URL(`#/${address}`, page.url()).href);

/** Fills in the open dialog, submits it, and waits for it to go. */
export async function confirm(page: Page, action: string | RegExp, fields: Record<string, string> = {}) {
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label).fill(value);
  await button(dialog, action).click();
  await button(dialog, action).waitFor({ state: "detached" });
}

export async function download(page: Page, control: Locator) {
  const [file] = await Promise.all([page.waitForEvent("download"), control.click()]);
  return readFileSync(await file.path());
}

export async function loaded(page: Page) {
  await page.locator("body:has(h1):not(:has(.loading))").waitFor();
}

/** What is on screen passes axe's rules in both themes, and does not scroll sideways. */
export async function expectAccessible(page: Page) {
  await loaded(page);
  if (await page.evaluate("!window.axe")) await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate<axe.AxeResults>(
      "axe.run({ preload: false, resultTypes: ['violations'] })",
    );
    const found = violations.flatMap(({ id, nodes }) =>
      nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
    );
    expect(found, `${colorScheme} ${page.url()}`).toEqual([]);
  }
  expect(await page.evaluate("document.documentElement.scrollWidth - innerWidth"), page.url()).toBeLessThanOrEqual(0);
}
