import { useEffect, useState } from "preact/hooks";

/** The `Date` header has whole seconds and takes time to arrive, so a smaller difference says nothing. */
const NOTICEABLE_SKEW_MS = 2000;

let skewMs = 0;

/** Grants end by the server's clock, which a laptop's need not match. */
export function setClock(dateHeader: string | null): void {
  const difference = Date.parse(dateHeader ?? "") - Date.now();
  if (!Number.isNaN(difference)) skewMs = Math.abs(difference) > NOTICEABLE_SKEW_MS ? difference : 0;
}

export function now(): number {
  return Date.now() + skewMs;
}

/** The time, which renders the component again at every step. */
export function useNow(stepMs: number): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), stepMs);
    return () => clearInterval(timer);
  }, [stepMs]);
  return now();
}
