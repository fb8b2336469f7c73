import { parseDocument, visit } from "yaml";
import { z } from "zod";
import { StrongroomError } from "../contract/errors.ts";
import { TenantName } from "../contract/identity.ts";
import { parse } from "../contract/parse.ts";
import { ErasureConfig } from "../erasure/config.ts";
import type { TenantConfig } from "../http/vault.ts";
import { OidcConfig } from "../identity/config.ts";
import { isWeakSecret, NotifyConfig } from "../notify/config.ts";
import { OtlpConfig } from "../telemetry/config.ts";
import { misconfigured, readSettingFile, type Settings } from "./settings.ts";

const Tenant = z.strictObject({
  ...ErasureConfig.shape,
  otlp: OtlpConfig.optional(),
  notify: z.array(NotifyConfig).optional(),
  oidc: OidcConfig.optional(),
  quota_bytes: z.int().positive().optional(),
});

const Config = z.strictObject({ tenants: z.record(TenantName, Tenant.nullable()).nullish() });

/** The only source of outbound addresses: no caller of the API can name one. */
export function loadConnections({ CONFIG: path, env }: Settings): Record<string, TenantConfig> {
  const connections: Record<string, TenantConfig> = Object.create(null);
  if (path === undefined) return connections;

  const document = parseDocument(readSettingFile("CONFIG", path));
  const [fault] = document.errors;
  // The parser's own message quotes the line, which may hold a secret.
  if (fault) throw misconfigured("CONFIG", `${path}:${fault.linePos?.[0].line}: not valid YAML (${fault.code})`);
  // Variables are read after parsing, so that their values stay text whatever they hold.
  visit(document, {
    Scalar(_key, node) {
      if (typeof node.value !== "string") return;
      node.value = node.value.replace(/\$\{(\w+)\}/g, (_match, name: string) => {
        const value = env[name];
        if (!value) throw misconfigured("CONFIG", `${path} reads the variable ${name}, which is not set`);
        return value;
      });
    },
  });

  try {
    const { tenants } = parse(Config, document.toJS() ?? {}, "the file");
    for (const [name, tenant] of Object.entries(tenants ?? {})) if (tenant) connections[name] = tenant;
    return connections;
  } catch (error) {
    throw error instanceof StrongroomError ? misconfigured("CONFIG", `${path}: ${error.message.slice(0, -1)}`) : error;
  }
}

/** Where in the file a webhook has a secret short enough to guess. */
export function weakSecrets(connections: Record<string, TenantConfig>): string[] {
  return Object.entries(connections).flatMap(([tenant, config]) =>
    (["notify", "erase_from"] as const).flatMap((list) =>
      (config[list] ?? []).flatMap((hook, index) =>
        hook.type === "webhook" && isWeakSecret(hook.secret) ? [`tenants.${tenant}.${list}.${index}.secret`] : [],
      ),
    ),
  );
}
