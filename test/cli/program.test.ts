import { readFileSync } from "node:fs";
import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import { expect, test } from "vitest";
import { pastTime, seconds } from "../../src/cli/options.ts";
import { createProgram } from "../../src/cli/program.ts";
import { shell } from "./shell.ts";

function leavesOf(command: CommandUnknownOpts, path: string[] = []): string[][] {
  if (command.commands.length === 0) return [path];
  return command.commands.flatMap((child) => leavesOf(child, [...path, child.name()]));
}

test("every command has help with examples of its own options, and is in the manual", async () => {
  const [user, manual] = [shell(), readFileSync("docs/cli.md", "utf8")];
  for (const path of leavesOf(await createProgram({ io: process }))) {
    const [help, examples = ""] = (await user.ok([...path, "--help"])).out.split("Examples:");
    expect(examples).toContain(`strongroom ${path.join(" ")}`);
    for (const flag of examples.match(/--[a-z-]+/g) ?? []) expect(help).toContain(flag);
    expect(manual).toMatch(new RegExp(`\`${path.join("\\b.*")}\\b`));
  }
});

test("help loads neither the server nor a heavy library", () => {
  const seen = new Set<string>();
  function visit(url: URL) {
    if (seen.size === seen.add(url.href).size) return;
    for (const [, name] of readFileSync(url, "utf8").matchAll(/^import [^;]*?"([^"]+)";/gm)) {
      if (name!.startsWith(".")) visit(new URL(name!, url));
      else seen.add(name!);
    }
  }
  for (const file of ["main", "commands"]) visit(new URL(`../../dist/cli/${file}.js`, import.meta.url));
  expect([...seen].filter((name) => /\/server\/|^(zod|jose|table|open|cli-progress|csv-|@clack)/.test(name))).toEqual(
    [],
  );
});

test("a duration needs its unit, and a time its zone", () => {
  expect(["90s", "30m", "1h30m", "1.5h", "2 days", "1w"].map(seconds)).toEqual([
    90, 1800, 5400, 5400, 172_800, 604_800,
  ]);
  for (const text of ["30", "1h30", "1M", "-5m", "1,5h", ""]) expect(() => seconds(text), text).toThrow("unit");
  expect(pastTime("2027-01-31T09:00+01:00")).toBe("2027-01-31T08:00:00.000Z");
  for (const text of ["2027-01-31T09:00", "01/02/2027", "2027-02-30"])
    expect(() => pastTime(text), text).toThrow("zone");
});

test("policies and captured telemetry are checked offline", async () => {
  const user = shell();
  expect((await user.ok(["policy", "check"])).out).toMatch(/is valid.*writer +artifact\.write/s);
  expect((await user.tried(["policy", "check", user.path("none")])).code).toBe(1);
  expect((await user.ok(["otlp", "explain", "test/fixtures/otlp/vercel-ai.traces.pb"])).out).toMatch(
    /span +ai\.prompt\S* +vaulted/,
  );
  expect((await user.tried(["otlp", "explain", "-"], { stdin: "text" })).code).toBe(2);
});
