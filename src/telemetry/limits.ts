import { StrongroomError } from "../contract/errors.ts";
import { MIB } from "../contract/limits.ts";

/** Of a request, both before and after decompression. */
export const MAX_REQUEST_BYTES = 64 * MIB;
export const MAX_ITEMS = 100_000;
/** A field takes two bytes to send and a hundred to hold. */
export const MAX_FIELDS = 4_000_000;
/** Each item is stored with its resource and scope, which the request sends only once. */
export const MAX_REPEATED_BYTES = 256 * MIB;
export const MAX_RESTORED_BYTES = 256 * MIB;
/** Of what is sent to a backend, unless its configuration says otherwise. */
export const MAX_FORWARD_BYTES = 4_000_000;

export function tooMany(what: string, limit: number): StrongroomError {
  return new StrongroomError("too_large", `The request has over ${limit} ${what}. Export smaller batches.`, { limit });
}
