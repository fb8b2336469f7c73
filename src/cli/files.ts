import { randomBytes } from "node:crypto";
import { createWriteStream, rmSync } from "node:fs";
import { type FileHandle, open, realpath, rename, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { getSystemErrorMap } from "node:util";
import { onExit } from "signal-exit";
import { StrongroomError } from "../contract/errors.ts";
import { MIB } from "../contract/limits.ts";
import type { Cli } from "./cli.ts";
import { usage } from "./failure.ts";
import { showBytes } from "./format.ts";

export type Chunks = Iterable<Uint8Array | string> | AsyncIterable<Uint8Array | string>;

const LARGEST_READ_WHOLE = 256 * MIB;

export async function openFile(path: string): Promise<FileHandle> {
  const file = await open(path).catch((error) => Promise.reject(cannot("read", path, error)));
  if (!(await file.stat()).isDirectory()) return file;
  await file.close();
  throw usage(`${path} is a folder. Name a file.`);
}

/** A file, or standard input for `-`. */
export async function openInput(cli: Cli, path: string): Promise<Readable> {
  return path === "-" ? cli.io.stdin : (await openFile(path)).createReadStream({ highWaterMark: MIB });
}

export async function readInput(cli: Cli, path: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of await openInput(cli, path)) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > LARGEST_READ_WHOLE)
      throw usage(`${path} is over ${showBytes(LARGEST_READ_WHOLE)}. Is it the right file?`);
  }
  return Buffer.concat(chunks);
}

export async function readText(cli: Cli, path: string): Promise<string> {
  return new TextDecoder().decode(await readInput(cli, path));
}

/** Nothing if it is not JSON. Whoever verifies the value says what it should have been. */
export function parsedJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * Writes a file that only its owner can read, whole or not at all, even on Ctrl-C. `produce` is called once the file
 * is known to be writable, so that a wrong path costs no audited read.
 */
export async function saveFile(path: string, produce: () => Chunks | Promise<Chunks>): Promise<void> {
  const existing = await stat(path).catch(() => undefined);
  if (existing?.isDirectory()) throw usage(`${path} is a folder. Name a file in it.`);
  // A pipe or a device is written as it is. A link is followed, so that it stays a link.
  const inPlace = existing !== undefined && !existing.isFile();
  const target = existing?.isFile() ? await realpath(path) : path;
  const draft = inPlace ? target : join(dirname(target), `.strongroom-${randomBytes(6).toString("hex")}.part`);
  const discard = (): void => (inPlace ? undefined : rmSync(draft, { force: true }));
  const file = await open(draft, inPlace ? "w" : "wx", 0o600).catch((error) =>
    Promise.reject(cannot("write", path, error)),
  );
  const unwatch = onExit(discard);
  try {
    await pipeline(await produce(), createWriteStream("", { fd: file, highWaterMark: 4 * MIB }));
    if (!inPlace) await rename(draft, target);
  } catch (error) {
    discard();
    throw cannot("write", path, error);
  } finally {
    unwatch();
    await file.close();
  }
}

function cannot(verb: string, path: string, error: unknown): unknown {
  const { errno = 0, code } = error as NodeJS.ErrnoException;
  const why = getSystemErrorMap().get(errno)?.[1];
  return why
    ? new StrongroomError(code === "ENOENT" ? "invalid" : "internal", `Cannot ${verb} ${path}: ${why}.`)
    : error;
}
