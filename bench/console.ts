import type { Browser } from "playwright-core";
import { launchChromium, newPage } from "../test/console/chromium.ts";
import { type Client, ok } from "../test/support/client.ts";
import { fillLogs } from "./audit.ts";
import { fill, prompt } from "./payloads.ts";
import { type BenchVault, median, type Rig } from "./rig.ts";

/** The console is used from a desk, far from the vault: 10 Mbit/s, and 40 ms for each request. */
const LINK = { offline: false, latency: 40, downloadThroughput: 1_250_000, uploadThroughput: 1_250_000 };

/** One wait: from going to an address, or from a click there, until something is drawn. The last two are selectors. */
interface Wait {
  caller?: Client;
  address: string;
  click?: string;
  until: string;
}

export async function benchConsole(rig: Rig): Promise<void> {
  const vault = await rig.startVault();
  const waits = await stage(rig, vault);
  const browser = await launchChromium();
  try {
    for (const [name, wait] of Object.entries(waits)) rig.report(name, await measure(rig, browser, vault.url, wait));
  } finally {
    await browser.close();
  }
}

async function stage(rig: Rig, vault: BenchVault): Promise<Record<string, Wait>> {
  const waits: Record<string, Wait> = { "first visit, to the sign-in form": { address: "", until: "[type=password]" } };
  const sizes = [
    { requests: 1, artifacts: 10, kib: 4, events: 100 },
    { requests: 200, artifacts: 1000, kib: 1024, events: rig.scaled(50_000) },
  ];
  for (const { requests, artifacts, kib, events } of sizes) {
    const tenant = await vault.tenant();
    const [writer, reader] = [await tenant.service("writer"), await tenant.reader({ run_ids: ["run_1", "chat"] })];
    const [approver, auditor] = [await tenant.person("approver"), await tenant.person("auditor")];
    await fill(writer, artifacts, { meta: () => ({ run_id: "run_1" }) });
    const turns = prompt(4096);
    const chat = Array(Math.floor((kib * 1024) / turns.length)).fill(JSON.parse(String(turns)));
    await writer.store(JSON.stringify(chat.flat()), { run_id: "chat" });
    for (let count = 0; count < requests; count++) {
      ok(await reader.post("/v1/grants", { reason: "A wrong answer", scope: { run_ids: ["run_1"] } }));
    }
    await fillLogs(vault, [tenant.name], events);

    const [unlocked, audit] = [".artifact-open", { caller: auditor, address: "audit" }];
    Object.assign(waits, {
      [`the inbox, ${requests} waiting`]: { caller: approver, address: "approve", until: ".decision button" },
      [`a run of ${artifacts} artifacts`]: { caller: reader, address: "runs/run_1", until: unlocked },
      [`opening a chat of ${kib} KiB`]: { caller: reader, address: "runs/chat", click: unlocked, until: ".message" },
      [`the audit page, ${events} events`]: { ...audit, until: "main:has(.chart) tbody" },
      [`checking all ${events}`]: {
        ...audit,
        click: ".level:has(.chart):has(.facts) button.button",
        until: ".notice[data-tone=good] [role=status]",
      },
    });
  }
  return waits;
}

/** Each round loads the page anew. A visitor who is signed in has been here before, and has the console's files. */
async function measure(rig: Rig, browser: Browser, url: string, { caller, address, click, until }: Wait) {
  const page = await newPage(browser, url, caller);
  const network = await page.context().newCDPSession(page);
  await network.send("Network.enable");
  await network.send("Network.setCacheDisabled", { cacheDisabled: !caller });
  await network.send("Network.emulateNetworkConditions", LINK);

  const times: number[] = [];
  let start = 0;
  while (times.length <= rig.rounds) {
    await page.goto("about:blank");
    await page.goto(`${url}/#/${address}`, { waitUntil: "commit" });
    if (click) {
      await page.evaluate(drawn(click));
      start = await page.evaluate(`[performance.now(), document.querySelector("${click}").click()][0]`);
    }
    times.push((await page.evaluate<number>(drawn(until))) - start);
  }
  const sizes = await page.evaluate<number[]>(
    `performance.getEntries().filter((each) => each.startTime >= ${start} && each.transferSize).map((each) => each.transferSize)`,
  );
  await page.context().close();
  return { ms: median(times.slice(1)), requests: sizes.length, KiB: sizes.reduce((sum, size) => sum + size, 0) / 1024 };
}

/** A script that gives the page's clock just after the first frame with a match. Playwright's own waits poll too rarely. */
function drawn(selector: string): string {
  return `new Promise(function look(resolve, reject) {
    if (performance.now() > 20000) return reject(new Error("Nothing matches ${selector}"));
    requestAnimationFrame(() =>
      document.querySelector("${selector}") ? setTimeout(() => resolve(performance.now())) : look(resolve, reject));
  })`;
}
