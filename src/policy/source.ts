import { isNode, parseDocument } from "yaml";
import type { z } from "zod";
import { StrongroomError } from "../contract/errors.ts";

export interface Source {
  path: string;
  text: string;
}

export interface Fault {
  source: Source;
  /** An index into the source's text. */
  offset: number;
  message: string;
}

/** One `file:line:column: message` for each fault, as editors and CI annotations read them. */
export function invalidPolicy(faults: Fault[]): StrongroomError {
  const lines = faults.map(({ source, offset, message }) => {
    const before = source.text.slice(0, offset);
    return `${source.path}:${before.split("\n").length}:${offset - before.lastIndexOf("\n")}: ${message}`;
  });
  return new StrongroomError("misconfigured", `The policy is not valid.\n${[...new Set(lines)].join("\n")}`);
}

export function parseYaml<Schema extends z.ZodType>(source: Source, schema: Schema): z.output<Schema> {
  const document = parseDocument(source.text, { prettyErrors: false });
  if (document.errors.length > 0) {
    throw invalidPolicy(document.errors.map(({ pos, message }) => ({ source, offset: pos[0], message })));
  }
  let value: unknown;
  try {
    value = document.toJS();
  } catch (error) {
    throw invalidPolicy([{ source, offset: 0, message: (error as Error).message }]);
  }
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;

  // A missing field has no place of its own, so its parent's is given.
  const offsetOf = (path: PropertyKey[]): number => {
    if (path.length === 0) return 0;
    const node = document.getIn(path, true);
    return isNode(node) && node.range ? node.range[0] : offsetOf(path.slice(0, -1));
  };
  throw invalidPolicy(
    parsed.error.issues.map((issue) => {
      const unknown = issue.code === "unrecognized_keys" ? issue.keys.slice(0, 1) : [];
      const path = [...issue.path, ...unknown];
      return { source, offset: offsetOf(path), message: `${path.join(".") || "the file"}: ${issue.message}` };
    }),
  );
}
