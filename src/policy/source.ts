import { isNode, parseDocument, visit } from "yaml";
import type { z } from "zod";
import { StrongroomError } from "../contract/errors.ts";
import { describeIssue } from "../contract/parse.ts";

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

export interface YamlOptions {
  /** What the error calls the file. By default, the policy. */
  title?: string;
  /** The values of `${NAME}`. They are put in after parsing, so they stay text whatever they hold. */
  variables?: Record<string, string | undefined>;
}

/** One `file:line:column: message` for each fault, as editors and CI annotations read them. */
export function invalidSource(faults: Fault[], title = "The policy"): StrongroomError {
  const lines = faults.map(({ source, offset, message }) => {
    const before = source.text.slice(0, offset);
    return `${source.path}:${before.split("\n").length}:${offset - before.lastIndexOf("\n")}: ${message}`;
  });
  return new StrongroomError("misconfigured", `${title} is not valid.\n${[...new Set(lines)].join("\n")}`);
}

/** A file may hold secrets, so no fault quotes a value, as the parser's own messages would. */
export function parseYaml<Schema extends z.ZodType>(
  source: Source,
  schema: Schema,
  { title, variables }: YamlOptions = {},
): z.output<Schema> {
  const document = parseDocument(source.text, { logLevel: "error" });
  const faults: Fault[] = [];
  const fault = (message: string, offset = 0): void => void faults.push({ source, offset, message });
  for (const { code, pos } of document.errors) fault(`not valid YAML (${code})`, pos[0]);
  visit(document, {
    Alias(_key, node) {
      if (!node.resolve(document))
        fault("this alias has no anchor; put text that starts with * in quotes", node.range?.[0]);
    },
    Scalar(_key, node) {
      if (!variables || typeof node.value !== "string") return;
      node.value = node.value.replace(/\$\{(\w+)\}/g, (_match, name: string) => {
        if (!variables[name]) fault(`the variable ${name} is not set`, node.range?.[0]);
        return variables[name] ?? "";
      });
    },
  });
  if (faults.length > 0) throw invalidSource(faults, title);

  // The operator wrote the file, and may well share one anchor among hundreds of tenants.
  const parsed = schema.safeParse(document.toJS({ maxAliasCount: -1 }));
  if (parsed.success) return parsed.data;

  // A missing field has no place of its own, so its parent's is given.
  const offsetOf = (path: PropertyKey[]): number => {
    if (path.length === 0) return 0;
    const node = document.getIn(path, true);
    return isNode(node) && node.range ? node.range[0] : offsetOf(path.slice(0, -1));
  };
  for (const issue of parsed.error.issues) {
    const { path, field, message } = describeIssue(issue, "the file");
    fault(`${field}: ${message}`, offsetOf(path));
  }
  throw invalidSource(faults, title);
}
