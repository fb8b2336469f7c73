import type { Reference } from "../contract/artifacts.ts";

export type Attributes = Record<string, string | number>;

/** As much of an OpenTelemetry span as the SDK uses. */
export interface Span {
  spanContext(): { traceId: string; spanId: string; traceFlags: number };
  setAttributes(attributes: Attributes): unknown;
}

interface Registry {
  context?: { active(): { getValue(key: symbol): unknown } };
}

// All copies of @opentelemetry/api 1.x in a process meet at these two symbols. Looking there needs no import, so the
// peer stays optional under any bundler, and the first put already sees its span.
const REGISTRY = Symbol.for("opentelemetry.js.api.1");
const SPAN = Symbol.for("OpenTelemetry Context Key SPAN");

export function activeSpan(): Span | undefined {
  const registry = (globalThis as { [REGISTRY]?: Registry })[REGISTRY];
  return registry?.context?.active().getValue(SPAN) as Span | undefined;
}

/** What a put's `span` option means: by default the active span, and none for `null`. */
export function spanFor(option: Span | null | undefined): Span | undefined {
  return option === undefined ? activeSpan() : (option ?? undefined);
}

/** A tracer that is switched off gives spans whose ids are all zeros. */
export function idsOf(span: Span | undefined): { trace_id: string; span_id: string } | undefined {
  const context = span?.spanContext();
  if (!context || /^0*$/.test(context.traceId)) return undefined;
  return { trace_id: context.traceId, span_id: context.spanId };
}

/** Lets the audit event of a call name the span that made it. */
export function traceHeaders(): Record<string, string> {
  const span = activeSpan();
  const ids = idsOf(span);
  if (!span || !ids) return {};
  return { traceparent: `00-${ids.trace_id}-${ids.span_id}-0${span.spanContext().traceFlags & 1}` };
}

export function referenceAttributes(reference: Reference): Attributes {
  return {
    "artifact.id": reference.artifact_id,
    "artifact.uri": reference.uri,
    "artifact.hash": reference.hash,
    "artifact.size": reference.size,
    "artifact.sensitivity": reference.sensitivity,
    "artifact.expires_at": reference.expires_at,
  };
}

/** Sets the `artifact.*` attributes on a span, by default the active one. Without a span it does nothing. */
export function recordReference(reference: Reference, span: Span | undefined = activeSpan()): Reference {
  span?.setAttributes(referenceAttributes(reference));
  return reference;
}
