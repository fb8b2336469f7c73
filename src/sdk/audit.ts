import type { z } from "zod";
import type {
  Activity,
  ActivityQuery,
  BundleQuery,
  ConsistencyProof,
  ConsistencyQuery,
  EventFilter,
  EventPage,
  EventQuery,
  EvidenceBundle,
  ExportQuery,
  InclusionProof,
  InclusionQuery,
  LogCheck,
  LogStatus,
  SubjectReadsQuery,
} from "../contract/audit.ts";
import type { AuditEvent } from "../contract/events.ts";
import { sleep } from "./abort.ts";
import { type Download, type DownloadOptions, openStream } from "./download.ts";
import { type CallOptions, type Http, type Listing, listing } from "./http.ts";

type Events = Listing<AuditEvent, EventPage>;

export interface CheckOptions extends CallOptions {
  onProgress?(soFar: LogCheck): void;
}

export interface Audit {
  events(query?: z.input<typeof EventQuery>, options?: CallOptions): Events;
  /** Matching events, oldest first, then each new one as it is sealed. It ends only by `break` or by its signal. */
  follow(filter?: EventFilter & { cursor?: string }, options?: CallOptions): AsyncIterable<AuditEvent>;
  /** Who read, or tried to read, what is held about one subject. */
  subjectReads(query: z.input<typeof SubjectReadsQuery>, options?: CallOptions): Events;
  /** The verifier key. Keep a copy: a check is worth only as much as the key's origin. */
  key(options?: CallOptions): Promise<string>;
  checkpoint(options?: CallOptions): Promise<string>;
  export(query?: z.input<typeof ExportQuery>, options?: DownloadOptions): Promise<Download>;
  bundle(query: BundleQuery, options?: CallOptions): Promise<EvidenceBundle>;
  inclusionProof(query: InclusionQuery, options?: CallOptions): Promise<InclusionProof>;
  consistencyProof(query: ConsistencyQuery, options?: CallOptions): Promise<ConsistencyProof>;
  status(options?: CallOptions): Promise<LogStatus>;
  activity(query?: z.input<typeof ActivityQuery>, options?: CallOptions): Promise<Activity>;
  /** Has the server compare all the rows that queries use with what was sealed. */
  check(options?: CheckOptions): Promise<LogCheck>;
}

const FOLLOW_PAUSE_MS = 1000;

export function audit(http: Http): Audit {
  const events: Audit["events"] = (query, options) =>
    listing((paging) => http.get(["audit", "events"], { ...query, ...paging }, options));

  return {
    events,
    async *follow(filter, options) {
      const pages = events({ ...filter, follow: true, limit: 1000 }, options);
      for (let cursor = filter?.cursor; ; ) {
        const page = await pages.page(cursor);
        yield* page.items;
        cursor = page.next_cursor ?? cursor;
        if (page.items.length < 1000) await sleep(FOLLOW_PAUSE_MS, options?.signal);
      }
    },
    subjectReads: (query, options) =>
      listing((paging) => http.ask(["audit", "subject-reads"], { ...query, ...paging }, options)),
    key: async (options) => (await http.text(["audit", "key"], options)).trim(),
    checkpoint: (options) => http.text(["audit", "checkpoint"], options),
    export: (query, options) => openStream(http, ["audit", "export"], query, options),
    bundle: (query, options) => http.get(["audit", "bundle"], query, options),
    inclusionProof: (query, options) => http.get(["audit", "proofs", "inclusion"], query, options),
    consistencyProof: (query, options) => http.get(["audit", "proofs", "consistency"], query, options),
    status: (options) => http.get(["audit", "status"], undefined, options),
    activity: (query, options) => http.get(["audit", "activity"], query, options),
    async check(options) {
      let total: LogCheck = { checked: 0, size: 0, differences: [], next: 0 };
      while (total.next !== null) {
        const part = await http.ask<LogCheck>(["audit", "verify"], { from: total.next }, options);
        const differences = total.differences.concat(part.differences);
        total = { ...part, checked: total.checked + part.checked, differences };
        options?.onProgress?.(total);
      }
      return total;
    },
  };
}
