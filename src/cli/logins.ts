import { mkdir, readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { StrongroomError } from "../contract/errors.ts";
import type { Cli } from "./cli.ts";
import { parsedJson, saveFile } from "./files.ts";

export interface Login {
  url: string;
  tenant: string;
  name: string;
  token: string;
  expires_at: string | null;
  /** An API key, which `logout` forgets but does not end. */
  is_key?: boolean;
}

export function configFolder({ io: { env } }: Cli): string {
  return join(env.XDG_CONFIG_HOME || join(env.HOME || homedir(), ".config"), "strongroom");
}

/** At most one for each vault, the latest first. */
export async function readLogins(cli: Cli): Promise<Login[]> {
  const path = join(configFolder(cli), "logins.json");
  const text = await readFile(path, "utf8").catch((error) => (error.code === "ENOENT" ? "[]" : Promise.reject(error)));
  const logins = parsedJson(text);
  if (Array.isArray(logins) && logins.every(isLogin)) return logins;
  throw new StrongroomError("misconfigured", `${path} is damaged. Delete it, and sign in again.`);
}

/** Replaces the login for a vault, or without one forgets it. */
export async function keepLogin(cli: Cli, url: string, login?: Login): Promise<void> {
  const others = (await readLogins(cli)).filter((other) => other.url !== url);
  await mkdir(configFolder(cli), { recursive: true, mode: 0o700 });
  const text = `${JSON.stringify(login ? [login, ...others] : others, null, 2)}\n`;
  await saveFile(join(configFolder(cli), "logins.json"), () => [text]);
}

function isLogin(value: unknown): value is Login {
  const { url, tenant, name, token } = Object(value);
  return [url, tenant, name, token].every((field) => typeof field === "string");
}
