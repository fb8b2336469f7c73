import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";

export const COMMAND = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

type Environment = Record<string, string | undefined>;

/** `strongroom serve` in a process of its own. Rejects with its output if it exits before it listens. */
export async function spawnServer(env: Environment, { command = [process.execPath, COMMAND], cwd = "." } = {}) {
  const child = spawn(command[0]!, [...command.slice(1), "serve"], { cwd, env: { PATH: process.env.PATH, ...env } });
  const exited = once(child, "close").then(([code]) => code as number | null);
  let output = "";
  const url = await new Promise<string>((resolve, reject) => {
    const note = (chunk: Buffer) => {
      output = output.slice(-1_000_000) + chunk;
      const found = /listening on (\S+)\n/.exec(output);
      if (found) resolve(found[1]!);
    };
    child.stdout.on("data", note);
    child.stderr.on("data", note);
    exited.then((code) => reject(new Error(`exit ${code}: ${output}`)));
  });
  return {
    url,
    pid: child.pid!,
    exited,
    output: () => output,
    /** Resolves to the exit code. */
    stop(signal: NodeJS.Signals = "SIGTERM") {
      child.kill(signal);
      return exited;
    },
  };
}
