import { z } from "zod";
import { Slug } from "../contract/fields.ts";
import { HttpHeaders, HttpUrl, WebhookSecret } from "../notify/config.ts";

const Secret = z.string().min(1);
const Field = z.string().min(1);

const WebhookTarget = z.strictObject({
  name: Slug,
  type: z.literal("webhook"),
  url: HttpUrl,
  secret: WebhookSecret,
  batch_size: z.int().min(1).max(100_000).default(10_000),
});
export type WebhookTarget = z.infer<typeof WebhookTarget>;

const SearchTarget = z.strictObject({
  name: Slug,
  type: z.enum(["opensearch", "elasticsearch"]),
  url: HttpUrl,
  index: z.string().min(1),
  trace_field: Field,
  run_field: Field.optional(),
  artifact_field: Field.optional(),
  headers: HttpHeaders.default({}),
});
export type SearchTarget = z.infer<typeof SearchTarget>;

const LangfuseTarget = z.strictObject({
  name: Slug,
  type: z.literal("langfuse"),
  url: HttpUrl,
  public_key: Secret,
  secret_key: Secret,
  /** Self-hosted Langfuse has v2 only from its version 4. */
  observations_api: z.enum(["v1", "v2"]).default("v2"),
});
export type LangfuseTarget = z.infer<typeof LangfuseTarget>;

const PhoenixTarget = z.strictObject({
  name: Slug,
  type: z.literal("phoenix"),
  url: HttpUrl,
  api_key: Secret.optional(),
});
export type PhoenixTarget = z.infer<typeof PhoenixTarget>;

export const TargetConfig = z.discriminatedUnion("type", [WebhookTarget, SearchTarget, LangfuseTarget, PhoenixTarget]);
export type TargetConfig = z.infer<typeof TargetConfig>;

/** Erasure's part of a tenant's configuration. */
export const ErasureConfig = z.object({
  erase_from: z
    .array(TargetConfig)
    .refine((targets) => new Set(targets.map(({ name }) => name)).size === targets.length, "names must be unique")
    .optional(),
  backup_horizon_days: z.number().min(0).max(36_500).optional(),
  erasure_deadline_days: z.number().positive().max(36_500).optional(),
});
export type ErasureConfig = z.infer<typeof ErasureConfig>;
