// What the callers were told, kept apart from the vault. Every check compares the vault with this.
import { createCipheriv, hash } from "node:crypto";

/** Something that can be erased. Times are by `performance.now()`. */
export interface Erasable {
  erasureAskedAt?: number;
  erasureAnsweredAt?: number;
}

export interface Tenant {
  name: string;
  tokens: Record<"admin" | "writer" | "reader" | "visitor" | "approver" | "privacy" | "auditor", string>;
  /** Every checkpoint that was seen during the run. */
  checkpoints: Set<string>;
  erasureIds: string[];
}

export interface Subject extends Erasable {
  id: string;
}

export interface Run extends Erasable {
  id: string;
  tenant: Tenant;
  subjects: Subject[];
  uploads: Upload[];
}

export interface Upload extends Erasable {
  /** Its idempotency key, from which its content follows. */
  key: string;
  run: Run;
  size: number;
  isText: boolean;
  subject?: Subject;
  parent?: Upload;
  /** Set once it is acknowledged. */
  id?: string;
}

export interface Ledger {
  tenants: Tenant[];
  runs: Run[];
  acknowledged: Upload[];
  /** `<traceparent> <artifact id>` for each artifact of which a request received any bytes. */
  reads: string[];
}

export function contentOf({ key, size, isText }: Upload): Buffer {
  const noise = createCipheriv("aes-256-ctr", hash("sha256", key, "buffer"), Buffer.alloc(16));
  if (!isText) return noise.update(Buffer.alloc(size));
  return Buffer.alloc(size, `${key} ${noise.update(Buffer.alloc(60)).toString("hex")}\n`);
}

/** The first time that an erasure which covers the upload was asked for, or answered. Infinity if none was. */
export function firstErasure(upload: Upload, step: keyof Erasable): number {
  const times = [upload, upload.run, upload.subject].map((scope) => scope?.[step] ?? Infinity);
  return Math.min(...times, upload.parent ? firstErasure(upload.parent, step) : Infinity);
}

export const mayBeErased = (upload: Upload) => firstErasure(upload, "erasureAskedAt") < Infinity;
export const wasErasedBefore = (upload: Upload, time: number) => firstErasure(upload, "erasureAnsweredAt") < time;
