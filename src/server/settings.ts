import { readFileSync } from "node:fs";
import { BlockList, isIP } from "node:net";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { z } from "zod";
import { StrongroomError } from "../contract/errors.ts";
import { MIB } from "../contract/limits.ts";

export type Environment = Record<string, string | undefined>;

const Variables = z.object({
  HOST: z.string().default("127.0.0.1"),
  PORT: z.coerce.number().int().min(0).max(65_535).default(8420),
  PUBLIC_URL: z.url({ protocol: /^https?$/ }).optional(),
  DATA_DIR: z.string().default("strongroom-data"),
  DATABASE_URL: z
    .string()
    .regex(/^postgres(ql)?:\/\//, "must start with postgres://")
    .optional(),
  S3_URL: z.url({ protocol: /^https?$/, error: "must be http(s)://host[:port]/bucket[/prefix]" }).optional(),
  S3_ACCESS_KEY: z.string().optional(),
  S3_SECRET_KEY: z.string().optional(),
  S3_REGION: z.string().default("us-east-1"),
  OPERATOR_KEY: z.string().min(32, "must be 32 characters or more (`openssl rand -hex 32`)").optional(),
  CONFIG: z.string().optional(),
  POLICY_DIR: z.string().optional(),
  TRUSTED_PROXIES: z.string().transform(toBlockList).optional(),
  MAX_ARTIFACT_BYTES: z.coerce
    .number()
    .int()
    .min(1)
    .default(5 * 1024 * MIB),
  LOG_LEVEL: z.enum(["debug", "info", "warn", "error", "silent"]).default("info"),
});

export interface Settings extends z.infer<typeof Variables> {
  env: Environment;
  /** Where secrets that the vault makes for itself are kept: never beside the data. */
  configDir: string;
  /** `STRONGROOM_<name>`, or what the file named by `STRONGROOM_<name>_FILE` holds now. */
  read(name: string): string | undefined;
}

export function readSettings(env: Environment): Settings {
  function read(name: string): string | undefined {
    const value = env[`STRONGROOM_${name}`]?.trim() || undefined;
    const file = env[`STRONGROOM_${name}_FILE`];
    if (!file) return value;
    if (value) throw misconfigured(name, `is set, and so is STRONGROOM_${name}_FILE. Set only one`);
    const text = readSettingFile(`${name}_FILE`, file).trim();
    if (!text) throw misconfigured(`${name}_FILE`, `${file} is empty`);
    return text;
  }

  const result = Variables.safeParse(Object.fromEntries(Object.keys(Variables.shape).map((key) => [key, read(key)])));
  if (!result.success) throw misconfigured(String(result.error.issues[0]?.path[0]), result.error.issues[0]?.message);
  const configDir = join(env.XDG_CONFIG_HOME || join(env.HOME || homedir(), ".config"), "strongroom");
  return { ...result.data, DATA_DIR: resolve(result.data.DATA_DIR), env, configDir, read };
}

export function readSettingFile(name: string, path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    throw misconfigured(name, `cannot be read: ${(error as Error).message}`);
  }
}

export function misconfigured(name: string, fault: string | undefined): StrongroomError {
  return new StrongroomError("misconfigured", `STRONGROOM_${name}: ${fault}.`);
}

function toBlockList(list: string, context: z.RefinementCtx): BlockList {
  const proxies = new BlockList();
  for (const entry of list.split(/[\s,]+/).filter(Boolean)) {
    const [address = "", prefix] = entry.split("/");
    const [family, bits] = isIP(address) === 6 ? (["ipv6", 128] as const) : (["ipv4", 32] as const);
    if (isIP(address) && /^\d+$/.test(prefix ?? "0") && Number(prefix ?? 0) <= bits) {
      proxies.addSubnet(address, Number(prefix ?? bits), family);
    } else {
      context.addIssue(`${entry} is not an address or a CIDR range`);
    }
  }
  return proxies;
}
