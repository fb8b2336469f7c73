import type { Jwks, Receipt } from "../contract/erasures.ts";

/** Checks a receipt offline, and returns what it says. An agent that never does so never loads `jose`. */
export async function verifyReceipt(receipt: string, keys: Jwks): Promise<Receipt> {
  return (await import("../proofs/receipt.ts")).verifyReceipt(receipt, keys);
}
