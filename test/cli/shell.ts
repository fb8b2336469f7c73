import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough, Readable, Writable } from "node:stream";
import { expect, vi } from "vitest";
import { run } from "../../src/cli/program.ts";
import { COMMAND } from "../support/process.ts";
import { scratchFolder } from "../support/vault.ts";

type Env = Record<string, string | undefined>;

interface Setting {
  env?: Env;
  stdin?: string | Buffer;
  /** All three streams are a terminal, on which `type` answers prompts. */
  terminal?: boolean;
}

function sink(isTTY: boolean) {
  const chunks: Buffer[] = [];
  const stream = new Writable({
    write(chunk, _encoding, done) {
      chunks.push(chunk);
      done();
    },
  }).on("error", () => {});
  const bytes = () => Buffer.concat(chunks);
  return Object.assign(stream, { isTTY, columns: 100, bytes, text: () => bytes().toString() });
}

/** Runs command lines in this process, for a user with a home folder of their own. */
export function shell(base: Env = {}) {
  const home = scratchFolder();
  const envOf = (env?: Env) => ({ XDG_CONFIG_HOME: home, NO_COLOR: "1", ...base, ...env });

  function start(args: string[], { env, stdin = "", terminal = false }: Setting = {}) {
    const keyboard = Object.assign(new PassThrough(), { isTTY: true, setRawMode() {} });
    const [stdout, stderr] = [sink(terminal), sink(terminal)];
    const io = { env: envOf(env), stdin: terminal ? keyboard : Readable.from([Buffer.from(stdin)]), stdout, stderr };
    const done = run(args, io).then((code) => ({
      code,
      out: stdout.text(),
      err: stderr.text(),
      bytes: stdout.bytes(),
    }));
    const sees = (stream: typeof stdout, text: string) =>
      vi.waitFor(() => expect(stream.text()).toContain(text), { timeout: 30_000, interval: 10 });
    return {
      done,
      stdout,
      stderr,
      sees,
      async type(prompt: string, keys: string) {
        await sees(stderr, prompt);
        keyboard.write(keys);
      },
    };
  }

  const tried = (args: string[], setting?: Setting) => start(args, setting).done;

  async function ok(args: string[], setting?: Setting) {
    const result = await tried(args, setting);
    expect(result.code, result.err).toBe(0);
    return result;
  }

  return {
    home,
    start,
    tried,
    ok,
    json: async (args: string[], setting?: Setting) => JSON.parse((await ok([...args, "--json"], setting)).out),
    path: (name: string) => join(home, name),
    file(name: string, content: string | Buffer) {
      writeFileSync(join(home, name), content);
      return join(home, name);
    },
    /** The built command, in a process of its own. */
    spawn(args: string[], env?: Env) {
      const child = spawn(process.execPath, [COMMAND, ...args], { env: envOf(env), cwd: home });
      const stderr = child.stderr.pipe(sink(false));
      return { child, stderr, exited: once(child, "close").then(([code, signal]) => code ?? signal) };
    },
  };
}
