#!/usr/bin/env node
import { Command } from "commander";
import { StrongroomError } from "../contract/errors.ts";
import { VERSION } from "../contract/version.ts";

const program = new Command("strongroom").version(VERSION);
program
  .command("serve")
  .description("run the vault")
  .action(async () => (await import("../server/start.ts")).serve(process.env));

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof StrongroomError)) throw error;
  process.stderr.write(`strongroom: ${error.message}\n`);
  process.exitCode = 1;
}
