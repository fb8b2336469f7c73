import { Option } from "@commander-js/extra-typings";
import { LONGEST_TIMER_MS } from "../sdk/abort.ts";
import { unfinished } from "./failure.ts";
import { seconds } from "./options.ts";

export function timeoutOption(): Option<"--timeout <duration>", undefined, undefined, number> {
  return new Option("--timeout <duration>", "stop waiting after this long, with exit code 10").argParser(seconds);
}

/** Waits for something that goes on without us. If time runs out, it says so, and which command picks it up again. */
export async function within<Result>(
  timeoutSeconds: number | undefined,
  notYet: string,
  command: string,
  wait: (signal?: AbortSignal) => Promise<Result>,
): Promise<Result> {
  if (timeoutSeconds === undefined) return wait();
  const signal = AbortSignal.timeout(Math.min(timeoutSeconds * 1000, LONGEST_TIMER_MS));
  return wait(signal).catch((error: unknown) => {
    throw signal.aborted ? unfinished(notYet, `Follow it with: ${command}`) : error;
  });
}
