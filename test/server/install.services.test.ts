import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { run } from "../support/daemon.ts";
import { spawnServer } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";

const MINUTES = 60_000;
const sources: Record<string, string> = {};

// From a copy of the tracked files, since a build would rewrite the dist/ that other tests are running.
beforeAll(async () => {
  const cwd = scratchFolder();
  for (const file of (await run("git", ["ls-files", "-z"])).stdout.split("\0").filter(Boolean))
    cpSync(file, join(cwd, file));
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
  for (const step of [["init"], ["add", "."], [...author, "commit", "-m", "Copy"]]) await run("git", step, { cwd });
  await run("npm", ["ci", "--prefer-offline"], { cwd });
  const { stdout } = await run("npm", ["pack", "--ignore-scripts"], { cwd });
  sources["npm pack"] = join(cwd, stdout.trim().split("\n").at(-1)!);
  sources["a git URL"] = `git+file://${cwd}`;
}, 5 * MINUTES);

test.each(["npm pack", "a git URL"])("installed from %s, it serves", { timeout: 5 * MINUTES }, async (source) => {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, "package.json"), "{}");
  await run("npm", ["install", "--prefer-offline", sources[source]!], { cwd });
  const command = [join(cwd, "node_modules/.bin/strongroom")];
  const server = await spawnServer({ HOME: cwd, STRONGROOM_PORT: "0" }, { command, cwd });
  try {
    await expect.poll(server.output).toMatch(/^curl .*\n/m);
    const { stdout } = await run("sh", ["-c", /^curl .*/m.exec(server.output())![0]]);
    expect(JSON.parse(stdout).uri).toMatch(/^artifact:\/\/prompt\//);
    expect((await fetch(server.url)).headers.get("content-type")).toContain("text/html");
    await run(process.execPath, ["--input-type=module", "-e", 'import { Strongroom } from "strongroom/sdk"'], { cwd });
  } finally {
    await server.stop();
  }
});
