import { type Reading, readMany } from "../content/read-many.ts";
import { bytesOf, type ReadDeps } from "../content/release.ts";
import type { Watch } from "../content/watch.ts";
import { StrongroomError } from "../contract/errors.ts";
import type { Caller } from "../identity/caller.ts";
import { decodeEntries, nest } from "./entries.ts";
import { MAX_RESTORED_BYTES } from "./limits.ts";
import { SIGNALS, type Signal } from "./otlp.ts";

/** The vaulted spans and log records of a trace that the caller's grants cover, as one OTLP JSON document. */
export async function restoreTrace(
  deps: ReadDeps,
  caller: Caller,
  trace_id: string,
): Promise<{ content: AsyncIterable<Buffer[]>; watch: Watch }> {
  const reading = await readMany(deps, caller, { trace_id, kinds: [SIGNALS.traces.kind, SIGNALS.logs.kind] });
  if (reading.size > MAX_RESTORED_BYTES) {
    reading.watch.close();
    const message = `The trace holds over ${MAX_RESTORED_BYTES} bytes. Export its run, or read its artifacts one by one.`;
    throw new StrongroomError("too_large", message, { limit: MAX_RESTORED_BYTES });
  }
  return { content: documentOf(reading), watch: reading.watch };
}

/** The spans come before the log records, so each leaves as it is read, while its access is still being watched. */
async function* documentOf({ artifacts }: Reading): AsyncGenerator<Buffer[]> {
  const toLogs = '],"resourceLogs":[';
  let signal: Signal = "traces";
  let text = '{"resourceSpans":[';
  let separator = "";
  for await (const released of artifacts) {
    if (released.artifact.kind !== SIGNALS[signal].kind) [signal, text, separator] = ["logs", text + toLogs, ""];
    for (const resource of resourcesIn(signal, await bytesOf(released))) {
      text += separator + JSON.stringify(resource);
      separator = ",";
    }
    yield [Buffer.from(text)];
    text = "";
  }
  yield [Buffer.from(signal === "logs" ? "]}" : `${toLogs}]}`)];
}

/** Any writer can upload anything under these kinds, so what is not OTLP is left out. */
function resourcesIn(signal: Signal, bytes: Buffer): object[] {
  try {
    return nest(signal, decodeEntries({ signal, encoding: "json" }, bytes));
  } catch (error) {
    if (error instanceof StrongroomError && error.code === "invalid") return [];
    throw error;
  }
}
