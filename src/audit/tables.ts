import type { Generated } from "kysely";

/** What the next segment will hold. It is fixed before the segment is written, so a retry writes the same bytes. */
export interface SegmentPlan {
  label: string;
  sizes: { tenant: string; size: number }[];
}

declare module "../db/database.ts" {
  interface Tables {
    audit_queue: { position: Generated<number>; tenant: string; entry: string };
    audit_logs: {
      tenant: string;
      size: number;
      sealed: Generated<number>;
      checkpoint: string | null;
      frontier: Generated<Buffer>;
      segment: Generated<number>;
      sealed_at: Date | null;
    };
    audit_entries: { tenant: string; index: number; entry: string };
    audit_tiles: { tenant: string; tile: number; earliest: Date; latest: Date; segment: number; hashes: Buffer };
    /** Masks need all 64 bits, so they are read and written as text. */
    audit_terms: { term: string; tenant: string; tile: number; mask: never };
    audit_activity: { tenant: string; minute: Date; reads: number; denials: number };
    audit_mirror: { segment: number; plan: SegmentPlan | null };
  }
}
