import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, type BrowserContextOptions, chromium } from "playwright-core";
import type { Client } from "../support/client.ts";

const OFFLINE = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

function findChromium() {
  for (const folder of process.env.PATH!.split(delimiter)) {
    try {
      accessSync(join(folder, "chromium"), constants.X_OK);
      return join(folder, "chromium");
    } catch {}
  }
  throw new Error("The console's tests and its benchmark need chromium on PATH.");
}

export const launchChromium = () => chromium.launch({ executablePath: findChromium(), args: OFFLINE });

/** An empty page in a new profile, signed in to the vault at `url` as the caller if there is one. */
export async function newPage(browser: Browser, url: string, caller?: Client, options?: BrowserContextOptions) {
  const context = await browser.newContext({ reducedMotion: "reduce", ...options });
  context.setDefaultTimeout(20_000);
  if (caller) await context.addCookies([{ name: "strongroom_session", value: caller.token, url }]);
  return context.newPage();
}
