import type { Reference } from "../contract/artifacts.ts";
import { type Labels, labelEntries, labelsIn } from "./labels.ts";
import { MAX_REPEATED_BYTES, tooMany } from "./limits.ts";
import type { Attribute, Attributed, Entry, Signal } from "./otlp.ts";
import { redactLog, redactResource, redactScope, redactSpan } from "./redact.ts";
import type { Finding, Screen } from "./screen.ts";

/** A span or log record in its two forms. */
export interface Transformed extends Labels {
  /** As it was sent, less credentials. */
  original: Entry;
  forwarded: Entry;
  /** Whether the forwarded form lacks anything, so that the original must be stored. */
  redacted: boolean;
  /** The standard `*_ref` attributes that its content calls for. */
  refs: Set<string>;
}

export interface Transformer extends Pick<Screen, "allowlist" | "disguise"> {
  observe(finding: Finding): void;
}

interface Screened<Part> extends Pick<Transformed, "redacted" | "refs"> {
  forwarded: Part;
}

/** Splits each entry into what is stored and what is forwarded. It does no I/O, and takes the entries over. */
export function transform(transformer: Transformer, signal: Signal, entries: Entry[]): Transformed[] {
  const { allowlist } = transformer;
  const labels = labelEntries(entries, allowlist);
  const subjectsIn = (holder?: Attributed): string[] => labelsIn(holder, allowlist).subjects;
  const resources = shared(transformer, redactResource, ({ resource }) => subjectsIn(resource));
  const scopes = shared(transformer, redactScope, ({ scope }) => subjectsIn(scope));
  let repeated = 0;

  return entries.map((original, index) => {
    const { run, subjects } = labels[index] as Labels;
    const resource = resources(original.resource);
    const scope = scopes(original.scope);
    repeated += resource.size + scope.size;
    if (repeated > MAX_REPEATED_BYTES) throw tooMany("bytes of resources, counted once an item", MAX_REPEATED_BYTES);
    const item = screenPart(transformer, signal === "traces" ? redactSpan : redactLog, original.item, subjects);
    return {
      run,
      subjects,
      original,
      forwarded: { resource: resource.forwarded, scope: scope.forwarded, item: item.forwarded },
      redacted: resource.redacted || scope.redacted || item.redacted,
      refs: item.refs,
    };
  });
}

/** Puts the reference on the forwarded form. The URI of one that the sender put there moves aside. */
export function addReference({ forwarded: { item }, refs }: Transformed, reference: Reference): void {
  const text = (key: string, stringValue: string): Attribute => ({ key, value: { stringValue } });
  const kept = item.attributes?.filter(({ key }) => !key?.startsWith("artifact.")) ?? [];
  const senders = item.attributes?.find(({ key }) => key === "artifact.uri");
  if (senders) kept.push({ key: "artifact.source_uri", value: senders.value });
  const missing = [...refs].filter((ref) => !kept.some(({ key }) => key === ref));
  item.attributes = [
    ...kept,
    text("artifact.id", reference.artifact_id),
    text("artifact.uri", reference.uri),
    text("artifact.hash", reference.hash),
    { key: "artifact.size", value: { intValue: String(reference.size) } },
    text("artifact.sensitivity", reference.sensitivity),
    text("artifact.expires_at", reference.expires_at),
    ...missing.map((ref) => text(ref, reference.uri)),
  ];
}

function screenPart<Part>(
  { allowlist, disguise, observe }: Transformer,
  redact: (screen: Screen, part: Part) => Part,
  part: Part,
  subjects: string[],
): Screened<Part> {
  const findings: Finding[] = [];
  const forwarded = redact({ allowlist, disguise, subjects, findings }, part);
  const refs = new Set<string>();
  for (const finding of findings) {
    observe(finding);
    if (finding.ref) refs.add(finding.ref);
  }
  return { forwarded, refs, redacted: findings.some(({ reason }) => reason !== "allowed") };
}

/** A resource or scope is screened once, however many entries came under it. */
function shared<Part>(
  transformer: Transformer,
  redact: (screen: Screen, part: Part) => Part,
  subjectsOf: (part: Part) => string[],
): (part: Part) => Screened<Part> & { size: number } {
  const done = new Map<Part, Screened<Part> & { size: number }>();
  return (part) => {
    const screened = done.get(part) ?? {
      ...screenPart(transformer, redact, part, subjectsOf(part)),
      size: JSON.stringify(part).length,
    };
    done.set(part, screened);
    return screened;
  };
}
