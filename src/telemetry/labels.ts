import { RunId, Subject } from "../contract/fields.ts";
import { MAX_SUBJECTS } from "../contract/limits.ts";
import type { Allowlist } from "./allowlist.ts";
import { scrub } from "./credentials.ts";
import type { AnyValue, Attributed, Entry } from "./otlp.ts";

const RUN_KEY = "agent.run.id";

/** The run and the end users that telemetry names. */
export interface Labels {
  run?: string;
  subjects: string[];
}

const NONE: Labels = { subjects: [] };

/** An end user's id in the spelling that is hashed, if the value can be one. */
export function subjectOf(value: AnyValue | undefined): string | undefined {
  return Subject.safeParse(textOf(value)).data;
}

/**
 * Each entry's labels. Telemetry often names the run and the user once in a trace, so an entry that names neither
 * takes those that its trace has elsewhere in the request.
 */
export function labelEntries(entries: Entry[], allowlist: Allowlist): Labels[] {
  const shared = new Map<Attributed | undefined, Labels>();
  const sharedLabels = (holder: Attributed | undefined): Labels => {
    const labels = shared.get(holder) ?? labelsIn(holder, allowlist);
    shared.set(holder, labels);
    return labels;
  };

  const traces = new Map<string | undefined, Labels>();
  const named = entries.map(({ resource, scope, item }) => {
    const labels = [item, ...(item.events ?? []), ...(item.links ?? [])]
      .map((holder) => labelsIn(holder, allowlist))
      .concat(sharedLabels(scope.scope), sharedLabels(resource.resource))
      .reduce(merge);
    const trace = isSet(item.traceId) ? item.traceId.toLowerCase() : undefined;
    if (trace) traces.set(trace, merge(traces.get(trace) ?? NONE, labels));
    return { labels, trace };
  });

  return named.map(({ labels, trace }) => {
    const { run, subjects } = traces.get(trace) ?? NONE;
    return { run: labels.run ?? run, subjects: labels.subjects.length > 0 ? labels.subjects : subjects };
  });
}

/** An id that is empty or all zeros stands for none. */
export function isSet(id: string | undefined): id is string {
  return id !== undefined && /[^0]/.test(id);
}

export function labelsIn(holder: Attributed | undefined, allowlist: Allowlist): Labels {
  let labels = NONE;
  for (const { key = "", value } of holder?.attributes ?? []) {
    if (key === RUN_KEY) labels = merge(labels, { run: runOf(value), subjects: [] });
    if (allowlist.ruleFor(key)?.action !== "pseudonymise") continue;
    const subjects = (value?.arrayValue?.values ?? [value]).flatMap((each) => subjectOf(each) ?? []);
    labels = merge(labels, { subjects });
  }
  return labels;
}

function merge(first: Labels, second: Labels): Labels {
  if (second === NONE) return first;
  const subjects = [...new Set([...first.subjects, ...second.subjects])].slice(0, MAX_SUBJECTS);
  return { run: first.run ?? second.run, subjects };
}

/** A run id is stored in the clear, so a sentence, an address or a credential is not taken for one. */
function runOf(value: AnyValue | undefined): string | undefined {
  const run = RunId.safeParse(textOf(value)).data;
  return run === undefined || /[\s@]/.test(run) || scrub(run) !== run ? undefined : run;
}

function textOf(value: AnyValue | undefined): string | undefined {
  return value?.stringValue ?? (value?.intValue ?? value?.doubleValue)?.toString();
}
