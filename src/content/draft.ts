import type { Candidate } from "../catalog/admission.ts";
import type { ArtifactRow } from "../catalog/tables.ts";
import type { ArtifactMeta } from "../contract/artifacts.ts";
import { invalidField, StrongroomError } from "../contract/errors.ts";
import { newId } from "../contract/ids.ts";
import { judge } from "../identity/authorize.ts";
import type { Caller } from "../identity/caller.ts";
import type { TenantKeys } from "../keyring/keyring.ts";
import type { Permission, Policy } from "../policy/policy.ts";

/** An upload that the policy allows, labelled as its row will be. */
export interface Draft
  extends Candidate,
    Pick<ArtifactRow, "id" | "span_id" | "kind" | "sensitivity" | "content_type" | "idempotency" | "ttl_seconds"> {
  caller: Caller;
  keys: TenantKeys;
  reason_code: string;
  retentionSeconds: number;
  /** It is known by its bytes alone: a repeat gives the first reference, whatever its labels. */
  once?: boolean;
}

export interface Sender {
  caller: Caller;
  keys: TenantKeys;
  permission: Permission;
  /** The subjects of this request that are already hashed. */
  subjects: Map<string, string>;
}

export function draftOf(
  policy: Policy,
  sender: Sender,
  meta: ArtifactMeta,
  contentType: string | undefined,
): Draft | StrongroomError {
  const { caller, keys, permission } = sender;
  const { run_id, kind, sensitivity = "confidential", ttl_seconds, idempotency_key } = meta;
  const { allowed, reason_code } = judge(policy, caller, permission, { run_id, kind, sensitivity });
  if (!allowed) {
    const fix = caller.run_id ? "A run token works in its own run only." : "Use the key of a writer.";
    return new StrongroomError("forbidden", `You may not upload this. ${fix}`, { reason_code });
  }
  const { retentionSeconds } = policy.sensitivities[sensitivity];
  if (ttl_seconds !== undefined && ttl_seconds > retentionSeconds) {
    return invalidField("ttl_seconds", `${sensitivity} artifacts are kept for at most ${retentionSeconds} seconds.`);
  }
  return {
    id: newId("art"),
    tenant: caller.tenant,
    run_id,
    trace_id: meta.trace_id ?? null,
    span_id: meta.span_id ?? null,
    kind,
    sensitivity,
    content_type: contentType ?? null,
    subjects: distinct(meta.subjects?.map((subject) => subjectHash(sender, subject)).sort()),
    derived_from: distinct(meta.derived_from),
    idempotency: idempotency_key === undefined ? null : idempotencyOf(sender, run_id, idempotency_key),
    ttl_seconds: ttl_seconds ?? null,
    caller,
    keys,
    reason_code,
    retentionSeconds: ttl_seconds ?? retentionSeconds,
    once: false,
  };
}

/** The key is a caller's own text, or the SHA-256 of the content: the two never collide. */
export function idempotencyOf(
  { caller, keys }: Pick<Sender, "caller" | "keys">,
  scope: string,
  key: string | Buffer,
): string {
  const purpose = typeof key === "string" ? "idempotency" : "once";
  return `${scope} ${keys.hash(purpose, caller.id, key).slice(0, 32)}`;
}

/** A restricted artifact's hash also covers its id, so that not even a writer can confirm a guess at it. */
export function contentHash(keys: TenantKeys, row: Pick<ArtifactRow, "id" | "sensitivity">, sha256: Buffer): Buffer {
  const parts = row.sensitivity === "restricted" ? [sha256, row.id] : [sha256];
  return Buffer.from(keys.hash("content", ...parts), "hex");
}

function subjectHash({ keys, subjects }: Sender, subject: string): string {
  const hash = subjects.get(subject) ?? keys.hash("subject", subject);
  subjects.set(subject, hash);
  return hash;
}

function distinct(values: string[] | undefined): string[] | null {
  return values?.length ? [...new Set(values)] : null;
}
