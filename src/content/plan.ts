import { sql } from "kysely";
import type { Denials } from "../audit/denials.ts";
import type { ActorEvent } from "../audit/record.ts";
import { admit, type Fence, fencesNear, type LateLink } from "../catalog/admission.ts";
import { toReference } from "../catalog/reference.ts";
import type { Codec } from "../catalog/tables.ts";
import type { ArtifactEvent, Reference } from "../contract/artifacts.ts";
import type { StrongroomError } from "../contract/errors.ts";
import { type Db, NOW } from "../db/database.ts";
import type { Caller } from "../identity/caller.ts";
import type { Keyring, Wrapper } from "../keyring/keyring.ts";
import type { Policy } from "../policy/policy.ts";
import { contentHash, type Draft, idempotencyOf } from "./draft.ts";
import { type Secret, wrapSecret } from "./envelope.ts";
import { answerRepeat, findEarlier, type NewRow } from "./repeats.ts";

export interface PlanDeps {
  db: Db;
  prepared: Db;
  keyring: Keyring;
  policy: Policy;
  denials: Denials;
}

/** An upload whose ciphertext is in the bucket. */
export interface Entry {
  draft: Draft;
  secret: Secret;
  size: number;
  codec: Codec;
  object: { id: string; size: number };
  offset: number;
  length: number;
}

export type Outcome = Reference | StrongroomError;

/** What committing a group would do. It holds while its tenants stay at these epochs. */
export interface Plan {
  epochs: Map<string, number>;
  outcomes: Map<Entry, Outcome>;
  stored: { entry: Entry; row: NewRow }[];
  events: ActorEvent[];
  links: LateLink[];
}

/** Decides each entry's fate, and writes nothing. One refused entry fails no other. */
export async function planCommit(db: Db, deps: PlanDeps, entries: Entry[]): Promise<Plan> {
  for (const { draft, secret } of entries) {
    if (draft.once) draft.idempotency ??= idempotencyOf(draft, draft.trace_id ?? "", secret.sha256);
  }
  const drafts = entries.map((entry) => entry.draft);
  // The epochs are read first, so that a change during the checks shows in them.
  const { terms, fences } = await readStanding(db, deps.keyring, drafts);
  const earlier = await findEarlier(db, drafts);
  const { refusals, links } = await admit(db, drafts, fences);

  const outcomes = new Map<Entry, Outcome>();
  const stored: Plan["stored"] = [];
  const denied: ActorEvent[] = [];
  for (const [index, entry] of entries.entries()) {
    const { draft } = entry;
    const first = earlier.get(draft.idempotency);
    const refusal = refusals[index];
    if (first) {
      outcomes.set(entry, answerRepeat(first, draft, entry.secret.sha256));
    } else if (refusal) {
      outcomes.set(entry, refusal);
      const event = refusalEvent(draft.run_id, refusal, deps.policy);
      if (deps.denials.admit(draft.caller, event)) denied.push({ actor: draft.caller, event });
    } else {
      const row = rowOf(entry, terms.get(draft.tenant) as Terms);
      if (draft.idempotency) earlier.set(draft.idempotency, row);
      stored.push({ entry, row });
      outcomes.set(entry, toReference(row));
    }
  }
  const epochs = new Map([...terms].map(([tenant, { epoch }]) => [tenant, epoch]));
  return { epochs, outcomes, stored, events: [...writeEvents(stored, deps.policy), ...denied], links };
}

export function refusalEvent(
  runId: string,
  { code, facts }: StrongroomError,
  policy: Policy,
): ArtifactEvent & { outcome: "denied" } {
  const reason_code = facts.reason_code ?? code;
  return { action: "artifact.write", outcome: "denied", run_ids: [runId], reason_code, policy_version: policy.version };
}

interface Terms {
  now: Date;
  epoch: number;
  key_version: number;
  wrapper: Wrapper;
}

interface Standing {
  now: Date;
  tenants: { name: string; key_version: number; epoch: number }[] | null;
  fences: Fence[];
}

/** All that most groups need to know, in one round trip. */
async function readStanding(
  db: Db,
  keyring: Keyring,
  drafts: Draft[],
): Promise<{ terms: Map<string, Terms>; fences: Fence[] }> {
  const { rows } = await sql<Standing>`
    select ${NOW} as now, ${fencesNear(drafts)} as fences, (
      select json_agg(standing) from (
        select name, key_version, coalesce((select epoch from tenant_epochs where tenant = name), 0) as epoch
        from tenants where name = any (${[...new Set(drafts.map((draft) => draft.tenant))]})) standing
    ) as tenants`.execute(db);
  const { now, tenants, fences } = rows[0] as Standing;
  const terms = new Map<string, Terms>();
  for (const { name, epoch, key_version } of tenants ?? []) {
    terms.set(name, { now, epoch, key_version, wrapper: await keyring.wrapper(db, name, key_version) });
  }
  return { terms, fences };
}

function rowOf({ draft, secret, size, codec, object, offset, length }: Entry, terms: Terms): NewRow {
  const row: NewRow = {
    id: draft.id,
    tenant: draft.tenant,
    run_id: draft.run_id,
    trace_id: draft.trace_id,
    span_id: draft.span_id,
    kind: draft.kind,
    sensitivity: draft.sensitivity,
    content_type: draft.content_type,
    uploader_id: draft.caller.id,
    size,
    hash: contentHash(draft.keys, draft, secret.sha256),
    subjects: draft.subjects,
    derived_from: draft.derived_from,
    idempotency: draft.idempotency,
    ttl_seconds: draft.ttl_seconds,
    created_at: terms.now,
    expires_at: new Date(terms.now.getTime() + draft.retentionSeconds * 1000),
    object_id: object.id,
    object_offset: offset,
    stored_length: length,
    codec,
    key_version: terms.key_version,
    wrapped_key: null,
    state: "stored",
  };
  row.wrapped_key = wrapSecret(terms.wrapper, row, secret);
  return row;
}

/** One event for each request and run. */
function writeEvents(stored: { entry: Entry }[], policy: Policy): ActorEvent[] {
  const events: ActorEvent[] = [];
  const open = new Map<Caller, Map<string, string[]>>();
  for (const { entry } of stored) {
    const { caller, run_id, id, reason_code } = entry.draft;
    const runs = open.get(caller) ?? new Map<string, string[]>();
    open.set(caller, runs);
    const known = runs.get(run_id);
    if (known && known.length < 1000) {
      known.push(id);
      continue;
    }
    const artifact_ids = [id];
    runs.set(run_id, artifact_ids);
    const event = { artifact_ids, run_ids: [run_id], reason_code, policy_version: policy.version };
    events.push({ actor: caller, event: { action: "artifact.write", ...event } });
  }
  return events;
}
