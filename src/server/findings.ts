import { StrongroomError } from "../contract/errors.ts";

/** Names ids and keys only. */
export interface Finding {
  kind: "storage" | "key" | "artifact" | "object" | "manifest" | "log" | "segment";
  id: string;
  detail: string;
}

export type Checked = "keys" | "objects" | "artifacts" | "manifests" | "entries" | "segments";

/** What each part of `strongroom check` reports to. */
export interface Tally {
  count(what: Checked, more: number): void;
  found(finding: Finding): void;
}

/** What is damaged, if `work` finds anything so. An outage is no finding, and ends the check. */
export async function damageIn(work: Promise<unknown>): Promise<string | undefined> {
  try {
    await work;
    return undefined;
  } catch (error) {
    if (error instanceof StrongroomError && error.code === "damaged") return error.message;
    throw error;
  }
}
