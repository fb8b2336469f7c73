import type { Generated, Selectable } from "kysely";

interface LogsTable {
  tenant: string;
  size: number;
  sealed: Generated<number>;
  checkpoint: string | null;
  frontier: Generated<Buffer>;
  segment: Generated<number>;
  sealed_at: Date | null;
}

export type LogRow = Selectable<LogsTable>;
export type LogSize = Pick<LogRow, "tenant" | "size">;

/** What the next segment will hold. It is fixed before the segment is written, so a retry writes the same bytes. */
export interface SegmentPlan {
  label: string;
  sizes: LogSize[];
}

declare module "../db/database.ts" {
  interface Tables {
    audit_queue: { position: Generated<number>; tenant: string; entry: string };
    audit_logs: LogsTable;
    audit_entries: { tenant: string; index: number; entry: string };
    audit_tiles: { tenant: string; tile: number; earliest: Date; latest: Date; segment: number; hashes: Buffer };
    /** Masks need all 64 bits, so they are read and written as text. */
    audit_terms: { term: string; tenant: string; tile: number; mask: never };
    audit_activity: { tenant: string; minute: Date; reads: number; denials: number };
    audit_mirror: { segment: number; plan: SegmentPlan | null };
  }
}
