import { StrongroomError } from "../../sdk/browser.ts";
import { endsSession } from "./session.ts";

export type Failure = StrongroomError;

/** Every failed call passes through here, so any of them can notice that the session has ended. */
export function toFailure(cause: unknown): Failure {
  endsSession(cause);
  if (cause instanceof StrongroomError) return cause;
  reportError(cause);
  return new StrongroomError("internal", "The console failed. Reload the page.", {}, { cause });
}
