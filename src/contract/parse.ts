import type { z } from "zod";
import { StrongroomError } from "./errors.ts";

const MOST_SHOWN = 3;

/** Validates input, or throws `invalid` naming the fields at fault. It never quotes a value. */
export function parse<Schema extends z.ZodType>(schema: Schema, input: unknown, what: string): z.output<Schema> {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const faults = result.error.issues.slice(0, MOST_SHOWN).map((issue) => describeIssue(issue, what));
  const detail = faults.map(({ field, message }) => `${field}: ${message}`).join("; ");
  throw new StrongroomError("invalid", `${detail}.`.toWellFormed(), { field: faults[0]?.field.toWellFormed() });
}

/** `what` stands for the field if the input as a whole is at fault. */
export function describeIssue(
  issue: z.core.$ZodIssue,
  what: string,
): { path: PropertyKey[]; field: string; message: string } {
  const unknown = issue.code === "unrecognized_keys";
  const path = unknown ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path;
  const field = path.map((step) => String(step).slice(0, 64)).join(".") || what;
  if (unknown) return { path, field, message: "is not a known field; remove it or check its spelling" };
  return { path, field, message: issue.message.endsWith("received undefined") ? "is required" : issue.message };
}
