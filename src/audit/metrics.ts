import { Counter, Gauge, type Registry } from "prom-client";
import type { AuditEvent } from "../contract/events.ts";

const EVENTS = "strongroom_audit_events_total";
const LAG = "strongroom_audit_seal_lag_seconds";

/** Events are counted by the replica that seals them: each once, and only if its action committed. */
export function countEvents(metrics: Registry, events: readonly AuditEvent[]): void {
  const help = "Events sealed into the audit logs.";
  const counter =
    (metrics.getSingleMetric(EVENTS) as Counter | undefined) ??
    new Counter({ name: EVENTS, help, labelNames: ["action", "outcome"], registers: [metrics] });
  let alike = 0;
  events.forEach(({ action, outcome }, place) => {
    alike += 1;
    const next = events[place + 1];
    if (next?.action === action && next.outcome === outcome) return;
    counter.inc({ action, outcome }, alike);
    alike = 0;
  });
}

export function sealLagGauge(metrics: Registry): Gauge {
  const help = "The age of the oldest event that is not yet signed and in the bucket.";
  return (metrics.getSingleMetric(LAG) as Gauge | undefined) ?? new Gauge({ name: LAG, help, registers: [metrics] });
}
