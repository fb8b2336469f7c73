import { Command, CommanderError } from "@commander-js/extra-typings";
import { VERSION } from "../contract/version.ts";
import { apiKeyCommands } from "./api-keys.ts";
import { artifactCommands } from "./artifacts.ts";
import { auditCommands } from "./audit.ts";
import type { Cli, Io } from "./cli.ts";
import { eraseCommand } from "./erase.ts";
import { erasureCommands } from "./erasures.ts";
import { EXIT, report } from "./failure.ts";
import { inertLines } from "./format.ts";
import { grantCommands } from "./grants.ts";
import { holdCommands } from "./holds.ts";
import { keyCommands } from "./keys.ts";
import { loginCommands } from "./login.ts";
import { operateCommands } from "./operate.ts";
import { examples } from "./options.ts";
import { principalCommands } from "./principals.ts";
import { runCommands } from "./runs.ts";
import { storageCommands } from "./storage.ts";
import { tenantCommands } from "./tenants.ts";

// These files load for every invocation, so each imports its libraries, and the server, only inside an action.
const GROUPS = {
  "Store and investigate:": [artifactCommands, runCommands, grantCommands],
  "Audit and erase:": [auditCommands, eraseCommand, erasureCommands, holdCommands],
  "Sign in:": [loginCommands],
  "Administer:": [principalCommands, apiKeyCommands, keyCommands, tenantCommands],
  "Run a vault:": [operateCommands, storageCommands],
};

const EPILOGUE = `${examples(
  "demo",
  "login --url https://vault.example.com --tenant acme",
  "put prompt.json --run run_7f2 --kind prompt",
  'grant request --run run_7f2 --reason "Wrong answer" --duration 30m --wait',
  "get artifact://prompt/art_01j…",
)}

STRONGROOM_URL and STRONGROOM_TOKEN stand in for a login.
Exit codes: 1 failed, 2 bad input, 3 not signed in, 4 not allowed, 5 not found,
6 erased or expired, 7 conflict, 8 unavailable, 9 did not verify, 10 not done yet.`;

export function createProgram(cli: Cli): Command {
  const program = new Command("strongroom")
    .description("A vault for AI agents' prompts, responses, tool results and checkpoints.")
    .exitOverride()
    .helpCommand(false)
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError("Add --help for the options, and examples.")
    .configureOutput({
      writeOut: (text) => cli.io.stdout.write(text),
      writeErr: (text) => cli.io.stderr.write(text),
      outputError: (text, write) => write(inertLines(text.replace(/^error:/, "strongroom:"))),
    });
  program
    .option("--url <url>", "the vault; by default STRONGROOM_URL, or your last login")
    .option("--json", "print JSON, for scripts")
    .version(VERSION)
    .addHelpText("after", EPILOGUE)
    .hook("preAction", (root) => void Object.assign(cli, root.opts()));
  for (const [heading, registrars] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const register of registrars) register(program, cli);
  }
  return program.helpCommand(true);
}

/** Runs one command line, and returns its exit code. */
export async function run(args: string[], io: Io): Promise<number> {
  const cli: Cli = { io };
  try {
    await createProgram(cli).parseAsync(args, { from: "user" });
    return 0;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT.usage;
    return report(cli, error);
  }
}
