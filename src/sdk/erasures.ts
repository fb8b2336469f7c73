import type { z } from "zod";
import type {
  Erasure,
  ErasurePreview,
  ErasureQuery,
  ErasureRequest,
  Hold,
  HoldQuery,
  HoldRequest,
  Justification,
  Jwks,
} from "../contract/erasures.ts";
import type { CallOptions, Http, Listing } from "./http.ts";
import { poll, type WaitOptions } from "./poll.ts";

type Order = Omit<ErasureRequest, "dry_run">;

export interface Erasures {
  /** What `request` would erase now. It changes nothing. */
  preview(order: Order, options?: CallOptions): Promise<ErasurePreview>;
  /** Once this resolves, what is not on hold is unreadable. The purge and the receipt follow. */
  request(order: Order, options?: CallOptions): Promise<Erasure>;
  get(id: string, options?: CallOptions): Promise<Erasure>;
  list(query?: z.input<typeof ErasureQuery>, options?: CallOptions): Listing<Erasure>;
  /** Resolves once the erasure is `completed`, or `held`, which may last for months. */
  wait(id: string, options?: WaitOptions<Erasure>): Promise<Erasure>;
  /** The public keys for `verifyReceipt`. It needs no token. */
  receiptKeys(tenant: string, options?: CallOptions): Promise<Jwks>;
}

export interface Holds {
  place(hold: HoldRequest, options?: CallOptions): Promise<Hold>;
  release(id: string, why: Justification, options?: CallOptions): Promise<Hold>;
  get(id: string, options?: CallOptions): Promise<Hold>;
  list(query?: z.input<typeof HoldQuery>, options?: CallOptions): Listing<Hold>;
}

export function erasures(http: Http): Erasures {
  const get: Erasures["get"] = (id, options) => http.get(["erasures", id], undefined, options);
  return {
    preview: (order, options) => http.ask(["erasures"], { ...order, dry_run: true }, options),
    request: (order, options) => http.post(["erasures"], order, options),
    get,
    list: (query, options) => http.list(["erasures"], query, options),
    wait: (id, options) =>
      poll(
        () => get(id, options),
        ({ state }) => state !== "in_progress",
        options,
      ),
    receiptKeys: (tenant, options) => http.get(["tenants", tenant, "jwks"], undefined, options),
  };
}

export function holds(http: Http): Holds {
  return {
    place: (hold, options) => http.post(["holds"], hold, options),
    release: (id, why, options) => http.post(["holds", id, "release"], why, options),
    get: (id, options) => http.get(["holds", id], undefined, options),
    list: (query, options) => http.list(["holds"], query, options),
  };
}
