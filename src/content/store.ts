import { recordAll } from "../audit/record.ts";
import type { ArtifactMeta, Reference } from "../contract/artifacts.ts";
import { StrongroomError } from "../contract/errors.ts";
import { authorize } from "../identity/authorize.ts";
import type { Caller } from "../identity/caller.ts";
import type { Permission } from "../policy/policy.ts";
import { type Draft, draftOf, type Sender } from "./draft.ts";
import { MAX_PACKED_BYTES, PART_BYTES } from "./layout.ts";
import type { Loose } from "./pack.ts";
import { type Entry, type Outcome, type PlanDeps, refusalEvent } from "./plan.ts";
import { abandonSeries, type SeriesDeps, writeSeries } from "./series.ts";
import type { Writer } from "./writer.ts";

export interface StoreDeps extends PlanDeps, SeriesDeps {
  writer: Writer;
}

export interface Upload {
  meta: ArtifactMeta;
  content_type?: string;
  bytes: Buffer;
  /** The same bytes from the same caller in the same trace are stored once, whatever their other labels. */
  once?: boolean;
}

export interface StreamedUpload extends Pick<Upload, "meta" | "content_type"> {
  body: AsyncIterable<Buffer>;
}

/** Stores uploads in order and in one transaction. A refused upload fails alone; a failure of storage fails them all. */
export async function storeArtifacts(
  deps: StoreDeps,
  caller: Caller,
  uploads: Upload[],
  permission: Permission = "artifact.write",
): Promise<Outcome[]> {
  const sender = await senderOf(deps, caller, permission);
  const drafts = await draftAll(deps, sender, uploads);
  const ready: (Loose | Entry)[] = [];
  try {
    for (const [index, draft] of drafts.entries()) {
      if (draft instanceof StrongroomError) continue;
      const { bytes, once } = uploads[index] as Upload;
      draft.once = once;
      const small = bytes.length <= MAX_PACKED_BYTES;
      ready.push(
        small ? { draft, size: bytes.length, chunks: [bytes] } : await writeSeries(deps, draft, slices(bytes)),
      );
    }
    const outcomes = (await deps.writer.write(caller.tenant, ready)).values();
    return drafts.map((draft) => (draft instanceof StrongroomError ? draft : (outcomes.next().value as Outcome)));
  } finally {
    for (const item of ready) if ("object" in item) await abandonSeries(deps, item.object);
  }
}

/** Refuses a whole batch, before its body is read, if its sender may not upload even an ordinary artifact. */
export async function authorizeUploads(deps: StoreDeps, caller: Caller): Promise<void> {
  await authorize(deps, caller, "artifact.write", { action: "artifact.write" }, { run_id: caller.run_id });
}

/** Stores one artifact of any length, known or not. */
export async function storeStream(deps: StoreDeps, caller: Caller, upload: StreamedUpload): Promise<Reference> {
  const [draft] = await draftAll(deps, await senderOf(deps, caller, "artifact.write"), [upload]);
  if (!draft || draft instanceof StrongroomError) throw draft;

  const reservation = deps.writer.budget.open(caller.tenant);
  const body = upload.body[Symbol.asyncIterator]();
  const head: Buffer[] = [];
  async function next(): Promise<Buffer | undefined> {
    const { done, value } = await body.next();
    if (!done) await reservation.grow(value.length);
    return done ? undefined : value;
  }
  async function* whole(): AsyncGenerator<Buffer> {
    yield* head.splice(0);
    for (let chunk = await next(); chunk; chunk = await next()) yield chunk;
  }

  let item: Loose | Entry | undefined;
  try {
    for (let size = 0; !item; ) {
      const chunk = await next();
      if (!chunk) item = { draft, size, chunks: head };
      else head.push(chunk);
      size += chunk?.length ?? 0;
      if (size > MAX_PACKED_BYTES) item = await writeSeries(deps, draft, whole(), reservation);
    }
    const [outcome] = await deps.writer.write(caller.tenant, [item]);
    if (!outcome || outcome instanceof StrongroomError) throw outcome;
    return outcome;
  } finally {
    reservation.close();
    await body.return?.();
    // This does nothing to a series that committed.
    if (item && "object" in item) await abandonSeries(deps, item.object);
  }
}

async function senderOf({ db, keyring }: StoreDeps, caller: Caller, permission: Permission): Promise<Sender> {
  return { caller, permission, keys: await keyring.of(db, caller.tenant), subjects: new Map() };
}

/** Judges each upload, and records those that the policy refuses. */
async function draftAll(
  deps: StoreDeps,
  sender: Sender,
  uploads: Pick<Upload, "meta" | "content_type">[],
): Promise<(Draft | StrongroomError)[]> {
  const refused = new Map<string, StrongroomError>();
  const drafts = uploads.map(({ meta, content_type }) => {
    const draft = draftOf(deps.policy, sender, meta, content_type);
    if (draft instanceof StrongroomError && draft.code === "forbidden") refused.set(meta.run_id, draft);
    return draft;
  });
  if (refused.size) {
    const events = [...refused].map(([runId, refusal]) => refusalEvent(runId, refusal, deps.policy));
    const admitted = events.filter((event) => deps.denials.admit(sender.caller, event));
    await recordAll(
      deps.db,
      admitted.map((event) => ({ actor: sender.caller, event })),
    );
  }
  return drafts;
}

function* slices(bytes: Buffer): Generator<Buffer> {
  for (let at = 0; at < bytes.length; at += PART_BYTES) yield bytes.subarray(at, at + PART_BYTES);
}
