import { text as textOf } from "node:stream/consumers";
import type { Cli } from "./cli.ts";
import { cancelled, usage } from "./failure.ts";
import { inert } from "./format.ts";

type Prompts = typeof import("@clack/prompts");

export function canAsk({ io }: Cli): boolean {
  return io.stdin.isTTY === true && io.stderr.isTTY === true;
}

/** `instead` tells a script, which cannot be asked, how to give the answer. */
async function prompt<Answer>(
  cli: Cli,
  instead: string,
  pose: (
    prompts: Prompts,
    streams: { input: Cli["io"]["stdin"]; output: Cli["io"]["stderr"] },
  ) => Promise<Answer | symbol>,
): Promise<Answer> {
  if (!canAsk(cli)) throw usage(`There is no terminal to ask on. ${instead}`);
  const answer = await pose(await import("@clack/prompts"), { input: cli.io.stdin, output: cli.io.stderr });
  if (typeof answer === "symbol") throw cancelled();
  return answer;
}

function required(answer: string | undefined): string | undefined {
  return answer?.trim() ? undefined : "An answer is needed.";
}

export function ask(cli: Cli, message: string, flag: string, initialValue?: string): Promise<string> {
  return prompt<string>(cli, `Give ${flag}.`, ({ text }, streams) =>
    text({ message, initialValue, validate: required, ...streams }),
  );
}

/** Never from an argument, which other users can see and the shell's history keeps. */
export async function askSecret(cli: Cli, message: string, fromStdin: boolean | undefined): Promise<string> {
  if (fromStdin && !canAsk(cli)) return (await textOf(cli.io.stdin)).replace(/\r?\n$/, "");
  return prompt<string>(cli, "Pipe the password in, with --password-stdin.", ({ password }, streams) =>
    password({ message: inert(message), validate: required, ...streams }),
  );
}

export async function askNewPassword(cli: Cli, fromStdin?: boolean): Promise<string> {
  const password = await askSecret(cli, "New password", fromStdin);
  if (!canAsk(cli) || password === (await askSecret(cli, "The same again", false))) return password;
  throw usage("The two passwords differ. Nothing was changed.");
}

/** Returns only on a yes. */
export async function confirm(cli: Cli, question: string, yes: boolean | undefined): Promise<void> {
  if (yes) return;
  const agreed = await prompt(cli, "Nothing was changed: add --yes to go ahead.", (prompts, streams) =>
    prompts.confirm({ message: inert(question), initialValue: false, ...streams }),
  );
  if (!agreed) throw cancelled();
}
