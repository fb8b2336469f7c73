import { useEffect, useMemo, useState } from "preact/hooks";
import type { Artifact, CallOptions, Grant } from "../../sdk/browser.ts";
import { now } from "../state/clock.ts";
import type { Failure } from "../state/failure.ts";
import { can } from "../state/session.ts";
import { useLoad } from "../state/use-load.ts";
import { vault } from "../state/vault.ts";
import { concerns, isUnlocked, type Source } from "./access.ts";

const POLL_MS = 1500;

export interface Access {
  isKnown: boolean;
  error?: Failure;
  /** The caller's grants for what the page shows, newest first. */
  grants: Grant[];
  /** Those that open content at this moment. */
  active: Grant[];
  /** The stored artifacts that none of them opens. */
  locked: Artifact[];
  unlockedCount: number;
}

/** Fails closed: a grant stops counting at its end by the clock, and whenever the vault cannot confirm it. */
export function useAccess(source: Source, artifacts: Artifact[]): Access {
  const { value, error } = useLoad(loadOwnGrants, [], () => (can("grant.request") ? POLL_MS : undefined));
  const own = value ?? [];
  const running = error ? [] : own.filter((grant) => grant.state === "active" && endOf(grant) > now());
  useWakeAt(Math.min(...running.map(endOf)));

  // Going through a long run is done when a grant changes, and not at every poll.
  const fingerprint = JSON.stringify([own, running.map(({ id }) => id)]);
  const access = useMemo(() => {
    const grants = own.filter((grant) => concerns(grant, source, artifacts));
    const active = running.filter((grant) => grants.includes(grant));
    const stored = artifacts.filter(({ state }) => state === "stored");
    const locked = stored.filter((artifact) => !isUnlocked(active, artifact));
    return { grants, active, locked, unlockedCount: stored.length - locked.length };
  }, [fingerprint, artifacts]);
  return { ...access, error, isKnown: value !== undefined };
}

/** The latest, and any older one that is active. The audit log does not record a look at one's own grants. */
async function loadOwnGrants(options: CallOptions): Promise<Grant[]> {
  const { items, next_cursor } = await vault.grants.list({ mine: "true", limit: 20 }, options).page();
  const active = next_cursor ? await vault.grants.list({ mine: "true", state: "active" }, options).all() : [];
  return [...new Map([...items, ...active].map((grant) => [grant.id, grant])).values()];
}

export function endOf({ ends_at }: Grant): number {
  return Date.parse(ends_at ?? "");
}

function useWakeAt(time: number): void {
  const [wakings, wake] = useState(0);
  useEffect(() => {
    if (!Number.isFinite(time)) return;
    const timer = setTimeout(() => wake(wakings + 1), Math.min(time - now(), 60_000));
    return () => clearTimeout(timer);
  }, [time, wakings]);
}
